include("${CMAKE_CURRENT_LIST_DIR}/hip-config.cmake")
set(HIP_FOUND TRUE)
