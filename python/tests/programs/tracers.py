"""Does what a profiler's hooks could disturb, and prints what it sees. It knows nothing of Tickline."""

import copy
import gc
import io
import pickle
import sys
import threading
import traceback
import warnings

import torch
from torch import nn
from torch._dynamo.utils import counters
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.checkpoint import checkpoint

torch.manual_seed(0)
warnings.simplefilter("always")
X = torch.randn(4, 8)


def case(function):
    counters.clear()
    torch._dynamo.reset()
    result = function()
    compiled = {key: dict(counters[key]) for key in ["frames", "stats"]}
    print(f"{function.__name__}: {result} {compiled}, {len(counters['graph_break'])} breaks", flush=True)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(8, 2)

    def forward(self, x):
        return self.linear(x).relu().sum()


class Broken(Block):
    def forward(self, x):
        y = self.linear(x)
        torch._dynamo.graph_break()
        return y.sum()


class Link(nn.Module):
    def __init__(self, inner=None):
        super().__init__()
        self.inner = inner

    def forward(self, x):
        return x if self.inner is None else self.inner(x)


def chain(length):
    link = None
    for _ in range(length):
        link = Link(link)
    return link


MODEL = Block()


@case
def dynamic_shapes():
    graphs = []
    compiled = torch.compile(MODEL, dynamic=True, backend=lambda graph, _: graphs.append(graph) or graph)
    for length in range(3, 7):
        compiled(torch.ones(length, 8))
    return len(graphs)


@case
def marked_dynamic():
    batch = torch.ones(5, 8)
    torch._dynamo.mark_dynamic(batch, 0)
    loss = torch.compile(MODEL, backend="aot_eager", fullgraph=True)(batch)
    return loss, torch.autograd.grad(loss, MODEL.linear.bias)


@case
def graph_breaks_and_hooks():
    model = nn.Sequential(nn.ReLU(), Broken())
    model[0].register_forward_hook(lambda module, inputs, output: output + 1)
    model.compile(backend="eager")
    return model(X), model(X)


@case
def compiled_optimizer():
    optimizer = torch.optim.SGD(Block().parameters(), lr=0.1)
    for weight in optimizer.param_groups[0]["params"]:
        weight.grad = torch.ones_like(weight)
    step = torch.compile(optimizer.step, backend="eager")
    step(), step()
    # How many empty frames Dynamo looks at depends on whether optimizers have a hook.
    del counters["frames"]


@case
def export():
    rows = [{0: torch.export.Dim("rows")}]
    programs = [torch.export.export(MODEL, (X,), dynamic_shapes=rows, strict=on) for on in (True, False)]
    return [(str(program), program.module()(X[:3])) for program in programs]


@case
def fx():
    traced = torch.fx.symbolic_trace(MODEL)
    return traced.code, traced(X), make_fx(torch.sin, tracing_mode="symbolic")(X).code


@case
def torchscript():
    # The newest releases have them only under these names.
    modules = torch.jit._script.script(MODEL), torch.jit._trace.trace(MODEL, X)
    return [(module.code, module(X)) for module in modules]


@case
def func():
    def loss(weights, x):
        return torch.func.functional_call(MODEL, weights, x)

    gradients = torch.func.vmap(torch.func.grad(loss), (None, 0))(dict(MODEL.named_parameters()), X)
    return gradients["linear.bias"], torch.func.jacfwd(MODEL)(X[0]), torch.func.functionalize(MODEL)(X)


@case
def checkpoints():
    x = X.clone().requires_grad_()
    for reentrant in (True, False):
        checkpoint(MODEL, x, use_reentrant=reentrant).backward()
    return x.grad


@case
def copies():
    saved = io.BytesIO()
    torch.save(MODEL, saved)
    return sorted(vars(MODEL)), saved.tell(), copy.deepcopy(MODEL)(X), pickle.loads(pickle.dumps(MODEL))(X)


@case
def fused_attention():
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()
    with torch.no_grad():
        return layer(X[None]).sum()


@case
def nested_tensors():
    parts, layouts = [torch.ones(2, 8), torch.ones(3, 8)], [torch.strided, torch.jagged]
    return [MODEL.linear(torch.nested.nested_tensor(parts, layout=kind)).unbind()[0] for kind in layouts]


@case
def subclass_with_its_own_sizes():
    seen = []

    class Watching(torch.Tensor):
        @classmethod
        def __torch_dispatch__(cls, function, *_):
            seen.append(function)
            return X

    torch.Tensor._make_wrapper_subclass(Watching, [3], dispatch_sizes_strides_policy="sizes").neg()
    return seen


@case
def odd_children():
    model = Block()
    model._modules.update({"function": torch.relu, "absent": None, 7: nn.ReLU(), "\udc80": nn.ReLU()})
    model.itself, model.long = model, chain(1500)
    return model(X)


@case
def deepest_recursion():
    def fits(length):
        try:
            return chain(length)(X) is X
        except RecursionError:
            return False

    return next(length for length in range(sys.getrecursionlimit() // 3, 0, -1) if fits(length))


@case
def tracebacks_and_warnings():
    class Interrupted(nn.Module):
        def forward(self):
            warnings.warn("from the caller", stacklevel=4)
            raise KeyboardInterrupt

    try:
        Interrupted()()
    except KeyboardInterrupt:
        return traceback.format_exc()


@case
def profiler_warnings():
    torch.autograd.profiler.profile(use_device="no such device")


class Waiting(nn.Module):
    def forward(self, entered):
        entered.set()
        while True:
            threading.Event().wait(0.001)


# Python ends a daemon thread in the middle of its call.
inside = threading.Event()
threading.Thread(target=Waiting(), args=[inside], daemon=True).start()
inside.wait()
gc.collect()
sys.exit(3)
