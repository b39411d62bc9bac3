# A CMake toolchain file for Kage-M. Each executable becomes one hardened object, NAME.o, which
# `cargo xtask build --board stm32l475 --app NAME.o` links, scans and signs.
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_SYSTEM_PROCESSOR arm)

find_program(KAGE_CC kage-cc)
if(NOT KAGE_CC)
    message(FATAL_ERROR "kage-cc is not in PATH: run `cargo install --path kage-m/hardener`")
endif()
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES KAGE_CC)
find_program(CMAKE_AR arm-none-eabi-ar)
find_program(CMAKE_RANLIB arm-none-eabi-ranlib)

get_filename_component(KAGE_INCLUDE "${CMAKE_CURRENT_LIST_DIR}/../include" ABSOLUTE)
foreach(language C CXX ASM)
    set(CMAKE_${language}_COMPILER "${KAGE_CC}")
    set(CMAKE_EXECUTABLE_SUFFIX_${language} .o)
    set(CMAKE_${language}_FLAGS_INIT "-ffunction-sections -fdata-sections -DCMSIS_NVIC_VIRTUAL")
    # These come after the project's own directories, and so after its FreeRTOSConfig.h.
    set(CMAKE_${language}_STANDARD_INCLUDE_DIRECTORIES "${KAGE_INCLUDE}" "${KAGE_INCLUDE}/default")
endforeach()
