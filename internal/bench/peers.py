"""Times PyTorch and onnxruntime on one request a line, and answers each in JSON.

Each peer is called in its standard way, then in every other that suits the shape.
Inputs are laid out beforehand as that way wants them, outside the timing.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import onnx
import onnxruntime
import torch
from torch.nn.functional import scaled_dot_product_attention

Call = Callable[[], object]


@dataclass(frozen=True)
class Shape:
    B: int
    Hq: int
    Hkv: int
    Lq: int
    Lk: int
    D: int
    Dv: int
    Causal: bool

    def inputs(self) -> list[torch.Tensor]:
        sizes = [(self.Hq, self.Lq), (self.Hkv, self.Lk), (self.Hkv, self.Lk)]
        return [torch.randn(self.B, heads, length, self.D) for heads, length in sizes]

    def forms(self) -> Iterator["Shape"]:
        """Yields the shape, and for unmasked GQA its view with a group's heads as rows."""
        yield self
        if self.Hq != self.Hkv and not self.Causal:
            yield replace(self, Hq=self.Hkv, Lq=self.Lq * self.Hq // self.Hkv)


def torch_call(shape: Shape, backward: bool) -> Call:
    q, k, v = (x.requires_grad_(backward) for x in shape.inputs())
    d_out, causal, grouped = torch.randn_like(q), shape.Causal, shape.Hq != shape.Hkv

    def forward() -> torch.Tensor:
        return scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=grouped)

    return (lambda: torch.autograd.grad(forward(), (q, k, v), d_out)) if backward else forward


def onnx_call(node: onnx.NodeProto, tensors: list[torch.Tensor], threads: int) -> Call:
    """Binds inputs and outputs once, so that a call copies and allocates nothing."""
    arrays = {
        name: x.contiguous().numpy()
        for name, x in zip(filter(None, node.input), tensors, strict=True)
    }
    inputs = [
        onnx.helper.make_tensor_value_info(
            name, onnx.helper.np_dtype_to_tensor_dtype(x.dtype), x.shape
        )
        for name, x in arrays.items()
    ]
    outputs = [
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
        for name in node.output
    ]
    opsets = [onnx.helper.make_opsetid("", 23), onnx.helper.make_opsetid("com.microsoft", 1)]
    graph = onnx.helper.make_graph([node], "attention", inputs, outputs)
    model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=11)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )
    binding = session.io_binding()
    for name, x in arrays.items():
        binding.bind_cpu_input(name, x)
    for name, x in zip(node.output, session.run(None, arrays), strict=True):
        binding.bind_ortvalue_output(name, onnxruntime.OrtValue.ortvalue_from_numpy(x))
    return lambda: session.run_with_iobinding(binding)


def onnx_calls(shape: Shape, threads: int) -> Iterator[Call]:
    def contrib(
        op: str, inputs: list[str], outputs: list[str], **attributes: int
    ) -> onnx.NodeProto:
        return onnx.helper.make_node(
            op, inputs, outputs, None, None, "com.microsoft", None, **attributes
        )

    q, k, v = shape.inputs()
    packed = [x.transpose(1, 2).flatten(2) for x in (q, k, v)]
    node = onnx.helper.make_node("Attention", ["q", "k", "v"], ["out"], is_causal=int(shape.Causal))
    yield onnx_call(node, [q, k, v], threads)
    if shape.Hq == shape.Hkv and not shape.Causal:
        node = contrib("MultiHeadAttention", ["q", "k", "v"], ["out"], num_heads=shape.Hq)
        yield onnx_call(node, [packed[0], k, v], threads)
    if shape.Causal and shape.Lq == shape.Lk and shape.D % 8 == 0:
        names = ["q", "k", "v", "", "", "last", "total"]
        node = contrib(
            "GroupQueryAttention",
            names,
            ["out", "keys", "values"],
            num_heads=shape.Hq,
            kv_num_heads=shape.Hkv,
        )
        lengths = [torch.full((shape.B,), shape.Lk - 1).int(), torch.tensor([shape.Lk]).int()]
        yield onnx_call(node, packed + lengths, threads)


def median_seconds(call: Call, budget: float) -> float:
    call()
    samples: list[float] = []
    deadline = time.perf_counter() + budget
    while len(samples) < 3 or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)


def measure(shape: Shape, threads: int, backward: bool, budget: float) -> dict[str, list[float]]:
    torch.set_num_threads(threads)
    with torch.inference_mode(not backward):
        seconds = {
            "torch": [median_seconds(torch_call(form, backward), budget) for form in shape.forms()]
        }
    if not backward:
        calls = (call for form in shape.forms() for call in onnx_calls(form, threads))
        seconds["onnxruntime"] = [median_seconds(call, budget) for call in calls]
    return seconds


def main() -> None:
    print(
        json.dumps({"torch": torch.__version__, "onnxruntime": onnxruntime.__version__}), flush=True
    )
    for line in sys.stdin:
        request = json.loads(line)
        print(json.dumps(measure(Shape(**request.pop("shape")), **request)), flush=True)


if __name__ == "__main__":
    main()
