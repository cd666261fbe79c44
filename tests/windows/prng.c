/* Windows 10 has ProcessPrng in bcryptprimitives.dll. Wine 8 lacks it, and pydantic needs it. */
#include <windows.h>

#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE buffer, SIZE_T length) {
    return RtlGenRandom(buffer, (ULONG)length);
}
