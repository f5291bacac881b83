// An NVTX tool that takes ranges and does nothing with them, to show what forwarding alone costs.

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table) {
  const auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(export_table(NVTX_ETID_CALLBACKS));
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size);
  const nvtxDomainRangePushEx_impl_fntype push = [](auto, auto) { return 0; };
  const nvtxDomainRangePop_impl_fntype pop = [](auto) { return 0; };
  *table[NVTX_CBID_CORE2_DomainRangePushEx] = reinterpret_cast<NvtxFunctionPointer>(push);
  *table[NVTX_CBID_CORE2_DomainRangePop] = reinterpret_cast<NvtxFunctionPointer>(pop);
  return 1;
}
