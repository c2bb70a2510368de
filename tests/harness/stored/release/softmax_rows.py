from clverify.harness import api


class SoftmaxRows(api.Kernel[api.Softmax]):
    name = "softmax_rows"
    op = api.Softmax
    key = api.Key(
        dtypes=(api.DType.F32, api.DType.F16),
        layouts=("bf", "fb"),
        features=api.Feature.ANY_TENSOR | api.Feature.AXIS_F,
    )
    boundaries = {"input=3x{}": (8,), "input={}x5": (128,)}

    def validate(self, op, device):
        return "there are over 8 classes" if op.classes > 8 else None

    def priority(self, op, device):
        return api.Priority.P3

    def dispatch(self, op, device):
        step = api.one_item_each(self.name, op.input[0], device)
        return api.Dispatch([step], {"CLASSES": op.classes})
