// A shared library with a copy of NVTX of its own.
#include <nvtx3/nvToolsExt.h>

extern "C" int plugin_push() { return nvtxRangePushA("begun in the plugin"); }
