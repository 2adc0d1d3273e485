// The addon imports Node-API from "node.exe", but Electron's program has another name. So that
// import is delayed, and this hook answers it with the program that is running.
#include <windows.h>
// It needs windows.h first.
#include <delayimp.h>

namespace {

FARPROC WINAPI find_host(unsigned event, DelayLoadInfo* info) {
  if (event != dliNotePreLoadLibrary || lstrcmpiA(info->szDll, "node.exe") != 0) return nullptr;
  return reinterpret_cast<FARPROC>(GetModuleHandleW(nullptr));
}

}  // namespace

// Microsoft's header declares it const, and MinGW's does not.
decltype(__pfnDliNotifyHook2) __pfnDliNotifyHook2 = find_host;
