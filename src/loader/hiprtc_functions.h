// hipRTC's functions, for code that only passes their calls on.
#pragma once

#include <stdint.h>

// Applies `EACH` to every name.
#define HIPRTC_FUNCTIONS(EACH)                                                                     \
  EACH(hiprtcAddNameExpression)                                                                    \
  EACH(hiprtcCompileProgram)                                                                       \
  EACH(hiprtcCreateProgram)                                                                        \
  EACH(hiprtcDestroyProgram)                                                                       \
  EACH(hiprtcGetBitcode)                                                                           \
  EACH(hiprtcGetBitcodeSize)                                                                       \
  EACH(hiprtcGetCode)                                                                              \
  EACH(hiprtcGetCodeSize)                                                                          \
  EACH(hiprtcGetErrorString)                                                                       \
  EACH(hiprtcGetLoweredName)                                                                       \
  EACH(hiprtcGetProgramLog)                                                                        \
  EACH(hiprtcGetProgramLogSize)                                                                    \
  EACH(hiprtcLinkAddData)                                                                          \
  EACH(hiprtcLinkAddFile)                                                                          \
  EACH(hiprtcLinkComplete)                                                                         \
  EACH(hiprtcLinkCreate)                                                                           \
  EACH(hiprtcLinkDestroy)                                                                          \
  EACH(hiprtcVersion)

// Each takes at most eight integers or pointers, and returns one. So one signature serves for all.
#define PARAMETERS                                                                                 \
  intptr_t a, intptr_t b, intptr_t c, intptr_t d, intptr_t e, intptr_t f, intptr_t g, intptr_t h
#define ARGUMENTS a, b, c, d, e, f, g, h
typedef intptr_t HiprtcFunction(PARAMETERS);

// src/thin_stand_in.rs defines this. `release` is the number in the soname.
HiprtcFunction *offloadkit_private_hiprtc_function(unsigned release, const char *name);
