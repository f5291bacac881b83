/* What libtickline.so uses of libtorch_cpu.so, for interpreters that have no PyTorch. An operator is its
 * name. */
#include <stdbool.h>
#include <stdint.h>

/* So large a result is returned through a hidden pointer on every processor, as a `unique_ptr` is. */
typedef struct {
  void *context, *unused[2];
} Started;

typedef struct {
  Started (*start)(const char* name);
  void (*end)(const char* name, void* context);
  double sampling_probability;
  bool scopes[10], needs[3];
} Callback;

static Callback of_operators;

uint64_t _ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE(Callback callback) {
  if (callback.scopes[0]) of_operators = callback;
  return 1;
}
void _ZN2at22addThreadLocalCallbackENS_22RecordFunctionCallbackE(void) {}
void _ZN2at14removeCallbackEm(void) {}
const char* _ZNK2at14RecordFunction4nameEv(const char* name) { return name; }
bool _ZNK2at14RecordFunction7isAsyncEv(const char* name) { return name[0] == '&'; }
char _ZN3c1019UndefinedTensorImpl10_singletonE;

/* Runs an operator, which first calls `callback` and then runs `inner` this many times. */
void operate(const char* name, void (*callback)(void), const char* inner, long times) {
  void* context = of_operators.start(name).context;
  if (callback) callback();
  while (times--) operate(inner, 0, 0, 0);
  of_operators.end(name, context);
}

/* Runs one operator after another. */
void repeat(const char* name, long times) {
  while (times--) operate(name, 0, 0, 0);
}
