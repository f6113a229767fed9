get_filename_component(_rocprof_root "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

if(NOT TARGET hiprtc::hiprtc)
  add_library(hiprtc::hiprtc SHARED IMPORTED)
  set_target_properties(hiprtc::hiprtc PROPERTIES
    IMPORTED_LOCATION "${_rocprof_root}/lib/libhiprtc.so"
    INTERFACE_INCLUDE_DIRECTORIES "${_rocprof_root}/include")
endif()
