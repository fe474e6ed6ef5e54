// The name of the ISA that a code object is for, in each version of the format.
#pragma once

#include "made_up_code.h"

// With a space, since several go on one line.
static Text isa_in_header(amdgpu::Version version, uint32_t flags, amdgpu::Os os = amdgpu::HSA) {
  return isa_name_of(code_object("", version, flags, os)) + " ";
}

// Version 2 names its processor in a note, by three numbers: 803 stands for 8, 0 and 3.
static Text version_2_code(int processor) {
  constexpr uint32_t MAJOR_VERSION = 2;
  constexpr uint32_t MINOR_VERSION = 1;
  Text version = le32(MAJOR_VERSION) + le32(MINOR_VERSION);

  Text vendor = Text("AMD") + '\0';
  Text architecture = Text("AMDGPU") + '\0';
  Text isa = le16(vendor.size()) + le16(architecture.size());
  isa += le32(processor / 100);
  isa += le32(processor / 10 % 10);
  isa += le32(processor % 10);
  isa += vendor + architecture;

  Text notes = note("AMD", amdgpu::VERSION_NOTE, version) + note("AMD", amdgpu::ISA_NOTE, isa);
  return code_object(notes, amdgpu::V2, /*flags=*/0);
}

CASE(the_isa_of_versions_4_to_6) {
  using namespace amdgpu;
  say("ISA of v4 to v6",
      {isa_in_header(V4, GFX90A | SRAMECC_ON | XNACK_OFF),
       isa_in_header(V5, GFX90A | SRAMECC_ANY | XNACK_ANY),
       isa_in_header(V6, GFX9_GENERIC | GENERIC_VERSION_1), isa_in_header(V5, GFX1100 | XNACK_ON)});
}

CASE(the_isa_of_version_3) {
  using namespace amdgpu;
  say("ISA of v3", {isa_in_header(V3, GFX906 | V3_XNACK_ON), isa_in_header(V3, GFX1030)});
}

CASE(the_isa_of_unknown_code_and_of_other_systems) {
  using namespace amdgpu;
  say("ISA of others",
      {isa_in_header(V5, DROPPED_GFX940), isa_name_of("text") + " ", isa_in_header(V5, GFX906, PAL),
       isa_in_header(V5, GFX906, MESA), isa_in_header(V5, GFX906, NO_OS)});
}

CASE(the_isa_of_version_2) {
  // Left off each name, to keep the line short.
  const size_t shared_length = std::strlen("amdgcn-amd-amdh");
  Text names;
  for (int processor : {600, 602, 700, 705, 800, 801, 802, 803, 804, 805,
                        810, 900, 901, 902, 903, 904, 905, 906, 907, 1010}) {
    Text name = isa_name_of(version_2_code(processor));
    names += name.substr(shared_length) + " ";
  }
  say("ISA of v2", {names});
}
