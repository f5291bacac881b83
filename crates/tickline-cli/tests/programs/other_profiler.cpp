// Stands in for another vendor's profiler: an NVTX tool and a ROCTx library that print what they are sent.

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <cinttypes>
#include <cstdio>
#include <cstring>

namespace {

std::uint64_t last_id = 40;

const char* name_of(nvtxDomainHandle_t domain) {
  return domain == nullptr ? "" : reinterpret_cast<const char*>(domain);
}

void print(const char* call, nvtxDomainHandle_t domain, const nvtxEventAttributes_t* event) {
  const bool valid = event->version == NVTX_VERSION && event->size == NVTX_EVENT_ATTRIB_STRUCT_SIZE &&
                     event->colorType == NVTX_COLOR_ARGB && event->payloadType == NVTX_PAYLOAD_UNKNOWN &&
                     event->messageType == NVTX_MESSAGE_TYPE_ASCII;
  std::printf("nvtx %s [%s] %s #%08x\n", call, name_of(domain), valid ? event->message.ascii : "(invalid)",
              event->color);
}

template <typename Function>
void fill(NvtxFunctionTable table, NvtxCallbackIdCore2 slot, Function function) {
  *table[slot] = reinterpret_cast<NvtxFunctionPointer>(function);
}

}  // namespace

extern "C" {

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table) {
  const auto* version = static_cast<const NvtxExportTableVersionInfo*>(export_table(NVTX_ETID_VERSIONINFO));
  const auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(export_table(NVTX_ETID_CALLBACKS));
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  if (version->struct_size != sizeof(*version) || version->version != NVTX_VERSION ||
      callbacks->struct_size != sizeof(*callbacks) ||
      callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size) == 0 ||
      size < NVTX_CBID_CORE2_SIZE) {
    return 0;
  }
  version->SetInjectionNvtxVersion(NVTX_VERSION);
  using Event = const nvtxEventAttributes_t*;
  fill<nvtxDomainCreateA_impl_fntype>(table, NVTX_CBID_CORE2_DomainCreateA, [](const char* name) {
    std::printf("nvtx create %s\n", name);
    return reinterpret_cast<nvtxDomainHandle_t>(strdup(name));
  });
  fill<nvtxDomainMarkEx_impl_fntype>(
      table, NVTX_CBID_CORE2_DomainMarkEx,
      [](nvtxDomainHandle_t domain, Event event) { print("mark", domain, event); });
  fill<nvtxDomainRangePushEx_impl_fntype>(table, NVTX_CBID_CORE2_DomainRangePushEx,
                                          [](nvtxDomainHandle_t domain, Event event) {
                                            print("push", domain, event);
                                            return 0;
                                          });
  fill<nvtxDomainRangePop_impl_fntype>(table, NVTX_CBID_CORE2_DomainRangePop, [](nvtxDomainHandle_t domain) {
    return std::printf("nvtx pop [%s]\n", name_of(domain));
  });
  fill<nvtxDomainRangeStartEx_impl_fntype>(table, NVTX_CBID_CORE2_DomainRangeStartEx,
                                           [](nvtxDomainHandle_t domain, Event event) {
                                             print("start", domain, event);
                                             return ++last_id;
                                           });
  fill<nvtxDomainRangeEnd_impl_fntype>(table, NVTX_CBID_CORE2_DomainRangeEnd,
                                       [](nvtxDomainHandle_t domain, nvtxRangeId_t id) {
                                         std::printf("nvtx end [%s] %" PRIu64 "\n", name_of(domain), id);
                                       });
  return 1;
}

void roctxMarkA(const char* text) { std::printf("roctx mark %s\n", text); }
int roctxRangePushA(const char* text) { return std::printf("roctx push %s\n", text); }
int roctxRangePop() { return std::printf("roctx pop\n"); }
void roctxRangeStop(std::uint64_t id) { std::printf("roctx stop %" PRIu64 "\n", id); }

std::uint64_t roctxRangeStartA(const char* text) {
  std::printf("roctx start %s\n", text);
  return ++last_id;
}
}
