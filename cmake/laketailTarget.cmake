function(laketail_add_target library headers)
  if(NOT TARGET laketail::laketail)
    add_library(laketail::laketail SHARED IMPORTED GLOBAL)
    set_target_properties(laketail::laketail PROPERTIES
      IMPORTED_LOCATION "${library}"
      IMPORTED_SONAME liblaketail.so
      INTERFACE_INCLUDE_DIRECTORIES "${headers}")
  endif()
endfunction()
