import torch

from . import of_pytorch

CASES, takes = of_pytorch.CASES, of_pytorch.takes


def convert(array):
    return of_pytorch.convert(array).cuda()


def compute_with(tf32, op, **inputs):
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = tf32
    return of_pytorch.compute(op, **inputs)


def compute(op, **inputs):
    return compute_with(False, op, **inputs)
