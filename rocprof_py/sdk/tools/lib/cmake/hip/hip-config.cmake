# For find_package(hip) and find_package(HIP).
get_filename_component(HIP_ROOT_DIR "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

foreach(prefix hip HIP)
  set(${prefix}_VERSION @VERSION@)
  set(${prefix}_INCLUDE_DIR "${HIP_ROOT_DIR}/include")
  set(${prefix}_INCLUDE_DIRS "${HIP_ROOT_DIR}/include")
  set(${prefix}_LIB_INSTALL_DIR "${HIP_ROOT_DIR}/lib")
  set(${prefix}_HIPCC_EXECUTABLE "${HIP_ROOT_DIR}/bin/hipcc")
  set(${prefix}_LIBRARIES hip::host hip::device)
endforeach()
set(HIP_PLATFORM amd)
set(HIP_COMPILER clang)
set(HIP_RUNTIME rocclr)

if(NOT TARGET hip::host)
  add_library(hip::amdhip64 SHARED IMPORTED)
  set_target_properties(hip::amdhip64 PROPERTIES
    IMPORTED_LOCATION "${HIP_ROOT_DIR}/lib/libamdhip64.so"
    INTERFACE_INCLUDE_DIRECTORIES "${HIP_ROOT_DIR}/include"
    INTERFACE_COMPILE_DEFINITIONS __HIP_PLATFORM_AMD__=1)

  add_library(hip::host INTERFACE IMPORTED)
  set_target_properties(hip::host PROPERTIES INTERFACE_LINK_LIBRARIES hip::amdhip64)

  # As in ROCm, this needs hipcc or its clang++ as the C++ compiler.
  add_library(hip::device INTERFACE IMPORTED)
  set_target_properties(hip::device PROPERTIES
    INTERFACE_LINK_LIBRARIES hip::host
    INTERFACE_COMPILE_OPTIONS "$<$<COMPILE_LANGUAGE:CXX>:-xhip>")

  # Without one that can be simulated, the compiler takes the chosen device's.
  set(_rocprof_targets ${GPU_TARGETS} ${AMDGPU_TARGETS})
  list(FILTER _rocprof_targets INCLUDE REGEX "^(@ARCHITECTURES@)")
  foreach(_rocprof_target ${_rocprof_targets})
    set_property(TARGET hip::device APPEND PROPERTY
      INTERFACE_COMPILE_OPTIONS "$<$<COMPILE_LANGUAGE:CXX>:--offload-arch=${_rocprof_target}>")
  endforeach()
endif()

# FindHIP's commands, which older projects use in place of the HIP language.
macro(_rocprof_hip_target command name)
  enable_language(HIP)
  cmake_parse_arguments(_hip "" "" "HIPCC_OPTIONS;CLANG_OPTIONS;HCC_OPTIONS;NVCC_OPTIONS" ${ARGN})
  foreach(_source ${_hip_UNPARSED_ARGUMENTS})
    get_source_file_property(_is_hip ${_source} HIP_SOURCE_PROPERTY_FORMAT)
    if(_is_hip OR _source MATCHES "\\.(cu|hip)$")
      set_source_files_properties(${_source} PROPERTIES LANGUAGE HIP)
    endif()
  endforeach()
  cmake_language(CALL ${command} ${name} ${_hip_UNPARSED_ARGUMENTS})
  string(REPLACE " " ";" _options "-O3;${HIP_HIPCC_FLAGS};${_hip_HIPCC_OPTIONS};${_hip_CLANG_OPTIONS}")
  target_compile_options(${name} PRIVATE "$<$<COMPILE_LANGUAGE:HIP>:${_options}>")
endmacro()

macro(hip_add_executable)
  _rocprof_hip_target(add_executable ${ARGN})
endmacro()

macro(hip_add_library)
  _rocprof_hip_target(add_library ${ARGN})
endmacro()
