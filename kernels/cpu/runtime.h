// All that compiled code needs from a system, so that a library has no symbol from outside itself.
#pragma once

#ifdef _WIN32
#define EXPORT extern "C" __attribute__((dllexport))
#else
#define EXPORT extern "C" __attribute__((visibility("default")))
#endif

#if PART == 0
// Clang calls these for large structs.
extern "C" void* memcpy(void* to, const void* from, __SIZE_TYPE__ size) {
    __SIZE_TYPE__ at = 0;
    for (; at + 64 <= size; at += 64)
        __builtin_memcpy_inline(static_cast<char*>(to) + at, static_cast<const char*>(from) + at, 64);
    for (; at < size; ++at) static_cast<char*>(to)[at] = static_cast<const char*>(from)[at];
    return to;
}
extern "C" void* memmove(void* to, const void* from, __SIZE_TYPE__ size) {
    for (__SIZE_TYPE__ done = 0; done < size; ++done) {
        const __SIZE_TYPE__ at = to < from ? done : size - 1 - done;
        static_cast<char*>(to)[at] = static_cast<const char*>(from)[at];
    }
    return to;
}
extern "C" void* memset(void* to, int byte, __SIZE_TYPE__ size) {
    __SIZE_TYPE__ at = 0;
    for (; at + 64 <= size; at += 64) __builtin_memset_inline(static_cast<char*>(to) + at, byte, 64);
    for (; at < size; ++at) static_cast<char*>(to)[at] = byte;
    return to;
}

#ifdef __APPLE__
extern "C" void bzero(void* to, __SIZE_TYPE__ size) { memset(to, 0, size); }
extern "C" void __bzero(void* to, __SIZE_TYPE__ size) { memset(to, 0, size); }
#endif

#ifdef _WIN32
extern "C" {
int _fltused;
int DllMainCRTStartup(void*, unsigned, void*) { return 1; }
}
// Windows grows a stack a page at a time, so a function with a large frame calls this to touch each in turn.
#ifdef __x86_64__
asm(".globl ___chkstk_ms\n___chkstk_ms:\n"  // the frame has rax bytes
    "push %rcx\n xor %ecx, %ecx\n"
    "1: sub $4096, %rcx\n testb $0, 16(%rsp, %rcx)\n push %rcx\n add %rax, %rcx\n pop %rcx\n jg 1b\n"
    "pop %rcx\n ret");
#else
asm(".globl __chkstk\n__chkstk:\n"  // the frame has x15 times 16 bytes
    "mov x17, sp\n lsl x16, x15, #4\n"
    "1: sub x17, x17, #4096\n ldr xzr, [x17]\n subs x16, x16, #4096\n b.gt 1b\n ret");
#endif
#endif
#endif

// While one lives, this thread rounds subnormal results to 0. They can be a hundred times slower.
class FlushingToZero {
#if defined(__x86_64__)
    static constexpr unsigned long long BIT = 1 << 15;
    static unsigned long long mode() { return __builtin_ia32_stmxcsr(); }
    static void set(unsigned long long mode) { __builtin_ia32_ldmxcsr(mode); }
#elif defined(__aarch64__)
    static constexpr unsigned long long BIT = 1 << 24;
    static unsigned long long mode() { return __builtin_arm_rsr64("fpcr"); }
    static void set(unsigned long long mode) { __builtin_arm_wsr64("fpcr", mode); }
#else
    static constexpr unsigned long long BIT = 0;
    static unsigned long long mode() { return 0; }
    static void set(unsigned long long) {}
#endif
    const unsigned long long before = mode();

public:
    explicit FlushingToZero(bool flushes) { set(flushes ? before | BIT : before); }
    ~FlushingToZero() { set(before); }
};
