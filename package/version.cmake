include(CMakePackageConfigHelpers)
write_basic_package_version_file(laketailConfigVersion.cmake VERSION "${VERSION}" COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
