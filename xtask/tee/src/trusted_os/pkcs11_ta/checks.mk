# This goes at the end of the TA's sub.mk.

# The kit passes the compiler only the options that its own build knew.
CPPFLAGS += $(foreach name,$(filter CFG_PKCS11_TA_%,$(.VARIABLES)),\
    $(if $(filter-out n,$($(name))),-D$(name)=$(patsubst y,1,$($(name)))))
srcs-y += checks.c
cflags-checks.c-y += -Wall -Wextra -Werror
user-ta-ldadd += --wrap=serialargs_alloc_get_attributes --wrap=entry_get_attribute_value
user-ta-ldadd += --wrap=check_created_attrs_against_token
