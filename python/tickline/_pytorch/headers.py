"""Whether the installed PyTorch declares what crates/tickline-inject/src/pytorch/abi.rs expects."""

from __future__ import annotations

import os
import re

import torch

# The releases that are known to, and so need not have their headers installed.
CHECKED = [(2, minor) for minor in range(7, 17)]

# By header, what to call each declaration and its text. METHODS stands for any inline methods.
OPERATORS = {
    "ATen/record_function.h": {
        "RecordScope": """
            RecordScope : uint8_t {
              FUNCTION = 0, BACKWARD_FUNCTION, TORCHSCRIPT_FUNCTION, KERNEL_FUNCTION_DTYPE, CUSTOM_CLASS,
              BUILD_FEATURE, LITE_INTERPRETER, USER_SCOPE, STATIC_RUNTIME_OP, STATIC_RUNTIME_MODEL,
              NUM_SCOPES,
            };""",
        "ObserverContext": """
            struct ObserverContext {
              virtual ~ObserverContext() = default; protected: ObserverContext() = default;
            };""",
        "RecordFunctionCallback": """
            class TORCH_API RecordFunctionCallback {
             public:
              using StartCallback = std::unique_ptr<ObserverContext> (*)(const RecordFunction&);
              using EndCallback = void (*)(const RecordFunction&, ObserverContext*);
              METHODS
             private:
              StartCallback start_;
              EndCallback end_;
              double sampling_prob_ = 1.0;
              std::array<bool, static_cast<size_t>(RecordScope::NUM_SCOPES)> scopes_ = {};
              bool needs_inputs_ = false;
              bool needs_outputs_ = false;
              bool needs_ids_ = false;
            };""",
        "CallbackHandle": "typedef uint64_t CallbackHandle;",
        "addGlobalCallback": "CallbackHandle addGlobalCallback(RecordFunctionCallback cb);",
        "addThreadLocalCallback": "CallbackHandle addThreadLocalCallback(RecordFunctionCallback cb);",
        "removeCallback": "void removeCallback(CallbackHandle handle);",
        "name": "const char* name() const;",
        "isAsync": "bool isAsync() const;",
    }
}
SHAPES = {
    "ATen/record_function.h": {
        "fn_": "std::variant<std::string, schema_ref_t> fn_;",
        "inputs_": "c10::ArrayRef<const IValue> inputs_;",
        "num_inputs": "size_t num_inputs() const;",
    },
    "ATen/core/ivalue.h": {
        "TORCH_FORALL_TAGS": """
            #define TORCH_FORALL_TAGS(_) _(None) _(Tensor) _(Storage) _(Double) _(ComplexDouble) _(Int)""",
        "GenericList": "_(Bool) _(Tuple) _(String) _(Blob) _(GenericList)",
        "Tag": "enum class Tag : uint32_t {",
        "IValue": "Payload payload; Tag tag{IValue::Tag::None}; friend struct WeakIValue; };",
    },
    "ATen/core/List.h": {
        "ListImpl": """
            struct ListImpl final : public c10::intrusive_ptr_target {
              using list_type = std::vector<IValue>;
              explicit TORCH_API ListImpl(list_type list_, TypePtr elementType_);
              list_type list;""",
    },
}

COMMUNICATIONS = {
    "torch/csrc/distributed/c10d/ParamCommsUtils.hpp": {
        "ParamCommsDebugInfo": "class TORCH_API ParamCommsDebugInfo : public c10::DebugInfoBase { public:",
        "pgName_": """
            } private:
              std::tuple<std::string, std::string> pgName_;
              int rank_{};
              int worldSize_{};
              std::string collectiveName_;
              int64_t inMessageNelems_{};
              int64_t outMessageNelems_{};
              at::ScalarType dType_""",
    },
    "c10/util/ThreadLocalDebugInfo.h": {"get": "static DebugInfoBase* get(DebugInfoKind kind);"},
}
# One of these has to agree too.
INFO_KINDS = [
    {"c10/util/ThreadLocalDebugInfo.h": {"DebugInfoKind": declaration}}
    for declaration in [
        "value_type value_ = nullptr; };",
        "PRODUCER_INFO = 0, MOBILE_RUNTIME_INFO, PROFILER_STATE, INFERENCE_CONTEXT, PARAM_COMMS_INFO,",
    ]
]

# Inline methods add nothing to an object, unless they are virtual or say how it is copied or destroyed.
_BODY = r"\{[^{}]*(?:\{[^{}]*(?:\{[^{}]*\}[^{}]*)*\}[^{}]*)*\}"
_METHODS = rf"(?:(?:(?!virtual|~|RecordFunctionCallback(?: &)+(?: \w+)? \))[^;{{}}])+{_BODY})*"


def is_checked(version: str) -> bool:
    """A pre-release may differ from the releases around it."""
    parts = re.match(r"(\d+)\.(\d+)\.\d+(a|b|rc|\.dev)?", version)
    return parts is not None and not parts[3] and (int(parts[1]), int(parts[2])) in CHECKED


def disagreement(expected: dict[str, dict[str, str]]) -> str | None:
    """As `difference`, but a release that is known to agree needs no headers."""
    return None if is_checked(str(torch.__version__)) else difference(expected)


def difference(expected: dict[str, dict[str, str]]) -> str | None:
    """Says how the installed PyTorch differs from `expected`, if it does."""
    for header, declarations in expected.items():
        text = _read(header)
        if text is None:
            return f"its {header} is not installed"
        found = _tokens(text)
        for name, declaration in declarations.items():
            if not re.search(_METHODS.join(map(re.escape, _tokens(declaration).split(" METHODS"))), found):
                return f"its {header} declares {name} differently"
    return None


def _read(header: str) -> str | None:
    package = os.path.dirname(torch.__file__)
    # Conda and the distributions link to a library in their prefix, and keep its headers there.
    library = os.path.realpath(os.path.join(package, "lib", "libtorch_cpu.so"))
    for root in (package, os.path.dirname(os.path.dirname(library))):
        try:
            with open(os.path.join(root, "include", header), encoding="utf-8", errors="replace") as file:
                return file.read()
        except OSError:
            continue
    return None


def _tokens(source: str) -> str:
    """C++ without its comments and layout, and with a space before each token."""
    tokens = re.findall(r'//[^\n]*|/\*.*?\*/|("(?:\\.|[^"\\\n])*"|\w+|[^\s\\])', source, re.DOTALL)
    return "".join(f" {token}" for token in tokens if token)
