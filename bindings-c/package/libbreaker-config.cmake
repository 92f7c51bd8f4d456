# Defines the targets libbreaker::shared and libbreaker::static.
if(TARGET libbreaker::shared)
  return()
endif()
# By the real path, since /lib is often a link to /usr/lib, with no /include beside it.
get_filename_component(_libbreaker_lib "${CMAKE_CURRENT_LIST_DIR}/../.." REALPATH)
get_filename_component(_libbreaker_include "${_libbreaker_lib}/../include" ABSOLUTE)

add_library(libbreaker::shared SHARED IMPORTED)
set_target_properties(libbreaker::shared PROPERTIES
  IMPORTED_LOCATION "${_libbreaker_lib}/@SONAME@"
  IMPORTED_SONAME @SONAME@
  INTERFACE_INCLUDE_DIRECTORIES "${_libbreaker_include}")

add_library(libbreaker::static STATIC IMPORTED)
set_target_properties(libbreaker::static PROPERTIES
  IMPORTED_LOCATION "${_libbreaker_lib}/libbreaker.a"
  INTERFACE_INCLUDE_DIRECTORIES "${_libbreaker_include}"
  INTERFACE_LINK_LIBRARIES "pthread;dl;m")

unset(_libbreaker_lib)
unset(_libbreaker_include)
