"""OpenCV's core, imgproc and dnn on OpenCL. On a CPU, set OPENCV_OPENCL_DEVICE=:CPU:0.

Its arguments pick ops by name. It prints a digest of each result.
"""

import os
import sys
from zlib import crc32

import cv2
import numpy as np

RANDOM = np.random.default_rng(0)
HEIGHT, WIDTH = 45, 68
SQUARE = np.ones((3, 3), np.uint8)
AFFINE = np.array([[0.9, 0.2, 1.5], [-0.1, 1.1, 2.0]])
PERSPECTIVE = np.vstack([AFFINE, [1e-3, 2e-3, 1.0]])


def picture(dtype, channels=1):
    return cv2.UMat(RANDOM.uniform(1, 255, (HEIGHT, WIDTH, channels)).astype(dtype))


# Each takes two grey pictures and one in colour.
ON_ANY_TYPE = {
    "add": lambda a, b, c: cv2.add(a, b),
    "subtract": lambda a, b, c: cv2.subtract(a, b),
    "multiply": lambda a, b, c: cv2.multiply(a, b, scale=0.01),
    "divide": lambda a, b, c: cv2.divide(a, b, scale=20),
    "absdiff": lambda a, b, c: cv2.absdiff(a, b),
    "add_weighted": lambda a, b, c: cv2.addWeighted(a, 0.3, b, 0.6, 4),
    "compare": lambda a, b, c: cv2.compare(a, b, cv2.CMP_GT),
    "in_range": lambda a, b, c: cv2.inRange(a, 40, 200),
    "flip": lambda a, b, c: cv2.flip(c, -1),
    "transpose": lambda a, b, c: cv2.transpose(a),
    "border": lambda a, b, c: cv2.copyMakeBorder(a, 2, 3, 4, 5, cv2.BORDER_REFLECT),
    "split": lambda a, b, c: cv2.split(c)[1],
    "merge": lambda a, b, c: cv2.merge([a, b]),
    "sum": lambda a, b, c: cv2.sumElems(a),
    "mean_deviation": lambda a, b, c: cv2.meanStdDev(a)[1],
    "min_max": lambda a, b, c: cv2.minMaxLoc(a)[:2],
    "norm": lambda a, b, c: cv2.norm(a, b, cv2.NORM_L2),
    "normalise": lambda a, b, c: cv2.normalize(a, None, 0, 100, cv2.NORM_MINMAX),
    "reduce": lambda a, b, c: cv2.reduce(a, 0, cv2.REDUCE_SUM, dtype=cv2.CV_32F),
    "grey": lambda a, b, c: cv2.cvtColor(c, cv2.COLOR_BGR2GRAY),
    "hsv": lambda a, b, c: cv2.cvtColor(c, cv2.COLOR_BGR2HSV),
    "threshold": lambda a, b, c: cv2.threshold(a, 100, 200, cv2.THRESH_BINARY)[1],
    "box": lambda a, b, c: cv2.blur(a, (5, 5)),
    "gaussian": lambda a, b, c: cv2.GaussianBlur(a, (7, 7), 1.5),
    "median": lambda a, b, c: cv2.medianBlur(a, 3),
    "filter": lambda a, b, c: cv2.filter2D(a, -1, PERSPECTIVE.astype(np.float32) / 8),
    "sobel": lambda a, b, c: cv2.Sobel(a, cv2.CV_32F, 1, 0),
    "laplacian": lambda a, b, c: cv2.Laplacian(a, cv2.CV_32F, ksize=5),
    "erode": lambda a, b, c: cv2.erode(a, SQUARE),
    "gradient": lambda a, b, c: cv2.morphologyEx(a, cv2.MORPH_GRADIENT, SQUARE),
    "resize_linear": lambda a, b, c: cv2.resize(a, (100, 31)),
    "resize_area": lambda a, b, c: cv2.resize(c, (20, 14), interpolation=cv2.INTER_AREA),
    "affine": lambda a, b, c: cv2.warpAffine(a, AFFINE, (WIDTH, HEIGHT)),
    "perspective": lambda a, b, c: cv2.warpPerspective(a, PERSPECTIVE, (WIDTH, HEIGHT)),
    "pyramid_down": lambda a, b, c: cv2.pyrDown(a),
    "pyramid_up": lambda a, b, c: cv2.pyrUp(a),
    "harris": lambda a, b, c: cv2.cornerHarris(a, 3, 3, 0.04),
    "match": lambda a, b, c: cv2.matchTemplate(a, cv2.UMat(b, (0, 7), (0, 9)), cv2.TM_SQDIFF),
}
ON_BYTES = {
    "xor": lambda a, b, c: cv2.bitwise_xor(a, b),
    "count": lambda a, b, c: cv2.countNonZero(a),
    "look_up": lambda a, b, c: cv2.LUT(a, cv2.UMat(np.arange(256, dtype=np.uint8)[None, ::-1] + 0)),
    "equalise": lambda a, b, c: cv2.equalizeHist(a),
    "clahe": lambda a, b, c: cv2.createCLAHE().apply(a),
    "canny": lambda a, b, c: cv2.Canny(a, 200, 500),
    "bilateral": lambda a, b, c: cv2.bilateralFilter(a, 5, 30, 3),
    "integral": lambda a, b, c: cv2.integral(a),
    "moments": lambda a, b, c: cv2.moments(a)["m11"],
    "lab": lambda a, b, c: cv2.cvtColor(c, cv2.COLOR_BGR2Lab),
}
ON_FLOATS = {
    "log_exp": lambda a, b, c: cv2.exp(cv2.log(a)),
    "power": lambda a, b, c: cv2.pow(a, 1.7),
    "polar": lambda a, b, c: cv2.cartToPolar(a, b)[1],
    "gemm": lambda a, b, c: cv2.gemm(a, b, 1.0, None, 0.0, flags=cv2.GEMM_2_T),
    "dft": lambda a, b, c: cv2.dft(cv2.UMat(a, (0, 40), (0, 64)), flags=cv2.DFT_COMPLEX_OUTPUT),
    "accumulate": lambda a, b, c: cv2.accumulateWeighted(a, b, 0.25),
}


def weights(*shape):
    return RANDOM.normal(0, 0.2, shape).astype(np.float32)


def convolution(outputs, inputs, size, **more):
    keys = {"num_output": outputs, "kernel_size": size, "pad": size // 2, **more}
    return "Convolution", keys, [weights(outputs, inputs, size, size), weights(1, outputs)]


def network():
    layers = [
        convolution(8, 3, 3),
        ("ReLU", {}, []),
        ("Pooling", {"pool": "max", "kernel_size": 2, "stride": 2}, []),
        ("LRN", {"local_size": 3}, []),
        convolution(8, 1, 3, group=8),
        ("MVN", {}, []),
        convolution(16, 8, 1),
        ("TanH", {}, []),
        ("Pooling", {"pool": "ave", "kernel_size": 3, "stride": 3}, []),
        ("Permute", {"order": [0, 2, 3, 1]}, []),
        ("InnerProduct", {"num_output": 10}, [weights(10, 256), weights(1, 10)]),
        ("Softmax", {}, []),
    ]
    net = cv2.dnn.Net()
    for index, (kind, keys, blobs) in enumerate(layers):
        layer = net.addLayerToPrev(f"layer{index}", kind, cv2.CV_32F, keys)
        if blobs:
            net.getLayer(layer).blobs = blobs
    net.setPreferableTarget(cv2.dnn.DNN_TARGET_OPENCL)
    net.setInput(weights(2, 3, 24, 24))
    return net.forward()


def show(name, result):
    array = result.get() if isinstance(result, cv2.UMat) else np.asarray(result)
    print(name, f"{crc32(array.tobytes()):08x}")


def main(wanted):
    assert cv2.ocl.useOpenCL()
    os.environ["OPENCV_DNN_OPENCL_ALLOW_ALL_DEVICES"] = "1"  # or dnn takes only Intel's GPUs
    for dtype, own in ((np.uint8, ON_BYTES), (np.float32, ON_FLOATS)):
        for name, op in (ON_ANY_TYPE | own).items():
            if name in wanted or not wanted:
                pictures = picture(dtype), picture(dtype), picture(dtype, 3)
                show(f"{name}:{dtype.__name__}", op(*pictures))
    if "dnn" in wanted or not wanted:
        show("dnn", network())


if __name__ == "__main__":
    main(sys.argv[1:])
