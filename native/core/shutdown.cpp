// At exit, Python before 3.14 ends a daemon thread that asks for the GIL by unwinding its stack.
// Our destructors would then drop objects without the GIL, so we let the thread sleep instead, as
// later versions do. setup.py has the linker send our calls of these functions here.
#ifdef __linux__

#include <Python.h>
#include <unistd.h>

namespace {

struct SleepsIfUnwound {
  ~SleepsIfUnwound() {
    while (!has_returned) pause();
  }
  bool has_returned = false;
};

}  // namespace

extern "C" {

decltype(PyEval_RestoreThread) __real_PyEval_RestoreThread;
void __wrap_PyEval_RestoreThread(PyThreadState* state) {
  SleepsIfUnwound guard;
  __real_PyEval_RestoreThread(state);
  guard.has_returned = true;
}

decltype(PyEval_AcquireThread) __real_PyEval_AcquireThread;
void __wrap_PyEval_AcquireThread(PyThreadState* state) {
  SleepsIfUnwound guard;
  __real_PyEval_AcquireThread(state);
  guard.has_returned = true;
}

decltype(PyObject_Vectorcall) __real_PyObject_Vectorcall;
PyObject* __wrap_PyObject_Vectorcall(PyObject* f, PyObject* const* args, size_t n, PyObject* keys) {
  SleepsIfUnwound guard;
  PyObject* const result = __real_PyObject_Vectorcall(f, args, n, keys);
  return guard.has_returned = true, result;
}

decltype(PyObject_CallObject) __real_PyObject_CallObject;
PyObject* __wrap_PyObject_CallObject(PyObject* f, PyObject* args) {
  SleepsIfUnwound guard;
  PyObject* const result = __real_PyObject_CallObject(f, args);
  return guard.has_returned = true, result;
}

decltype(PyObject_GetAttrString) __real_PyObject_GetAttrString;
PyObject* __wrap_PyObject_GetAttrString(PyObject* object, const char* name) {
  SleepsIfUnwound guard;
  PyObject* const result = __real_PyObject_GetAttrString(object, name);
  return guard.has_returned = true, result;
}

}  // extern "C"

#endif
