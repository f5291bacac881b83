/* Prints what the headers say of each field of `Layout` that this version has. */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#define SHOW(name, value) printf("%s %ld\n", #name, (long)(value))
#define FIELD(name, type, field) SHOW(name, offsetof(type, field))

int main(void) {
  FIELD(first_interpreter, _PyRuntimeState, interpreters.head);
  FIELD(next_interpreter, PyInterpreterState, next);
  FIELD(next, PyThreadState, next);
  FIELD(pthread, PyThreadState, thread_id);
  FIELD(file, PyCodeObject, co_filename);
  FIELD(line_table, PyCodeObject, co_linetable);
  FIELD(first_line, PyCodeObject, co_firstlineno);
  SHOW(head, sizeof(PyObject));
  SHOW(ascii, sizeof(PyASCIIObject));
  PyASCIIObject text = {.state.kind = 1};
  SHOW(kind_bit, __builtin_ctz(*(unsigned*)&text.state));
#if PY_MINOR_VERSION == 10
  FIELD(first_thread, PyInterpreterState, tstate_head);
  FIELD(current_frame, PyThreadState, frame);
  FIELD(previous_c_frame, CFrame, previous);
  FIELD(previous, PyFrameObject, f_back);
  FIELD(code, PyFrameObject, f_code);
  FIELD(instruction, PyFrameObject, f_lasti);
  FIELD(owner, PyFrameObject, f_state);
  FIELD(locals, PyFrameObject, f_localsplus);
  FIELD(name, PyCodeObject, co_name);
  FIELD(bytecode, PyCodeObject, co_code);
#else
  FIELD(first_thread, PyInterpreterState, threads.head);
  FIELD(native_id, PyThreadState, native_thread_id);
  FIELD(previous, _PyInterpreterFrame, previous);
  FIELD(owner, _PyInterpreterFrame, owner);
  FIELD(locals, _PyInterpreterFrame, localsplus);
  FIELD(name, PyCodeObject, co_qualname);
  FIELD(bytecode, PyCodeObject, co_code_adaptive);
#endif
#if PY_MINOR_VERSION <= 11
  FIELD(gil, _PyRuntimeState, ceval.gil);
#else
  FIELD(gil, PyInterpreterState, _gil);
#endif
#if PY_MINOR_VERSION <= 12
  FIELD(c_frame, PyThreadState, cframe);
#endif
#if PY_MINOR_VERSION == 11
  FIELD(is_entry, _PyInterpreterFrame, is_entry);
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
  FIELD(current_frame, _PyCFrame, current_frame);
  FIELD(previous_c_frame, _PyCFrame, previous);
  FIELD(code, _PyInterpreterFrame, f_code);
  FIELD(instruction, _PyInterpreterFrame, prev_instr);
#endif
#if PY_MINOR_VERSION >= 11 && PY_MINOR_VERSION <= 13
  FIELD(stack_top, _PyInterpreterFrame, stacktop);
#endif
#if PY_MINOR_VERSION >= 13
  FIELD(current_frame, PyThreadState, current_frame);
  FIELD(code, _PyInterpreterFrame, f_executable);
  FIELD(instruction, _PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION >= 14 && defined(Py_GIL_DISABLED)
  FIELD(copy_index, _PyInterpreterFrame, tlbc_index);
  FIELD(copies, PyCodeObject, co_tlbc);
#endif
}
