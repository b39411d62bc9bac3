//! Every command that the TPM has, in the order of their codes.

use super::*;
use crate::entity::Role;
use crate::handle::Handles;

macro_rules! commands {
    ($($name:ident = $code:literal, $run:path, [$($handle:ident $(or $null:ident)?),*],
       [$($role:ident),*], [$($trait:ident)*];)*) => {
        /// Values of `TPM_CC`.
        pub(crate) mod cc {
            $(pub const $name: u32 = $code;)*
        }

        pub(crate) static COMMANDS: &[Command] = &[$(Command {
            code: cc::$name,
            run: $run,
            handles: &[$(Handles::$handle$(.union(Handles::$null))?),*],
            roles: &[$(Role::$role),*],
            traits: Traits::empty()$(.union(Traits::$trait))*,
        }),*];
    };
}

// Its code, its action, its handles, the role that each of the first handles needs, and its traits.
commands! {
    NV_UNDEFINE_SPACE_SPECIAL = 0x11f, nv::undefine_special, [INDEX, PLATFORM], [Admin, User], [USES_NV];
    EVICT_CONTROL = 0x120, context::evict_control, [PROVISION, OBJECT], [User], [USES_NV];
    HIERARCHY_CONTROL = 0x121, hierarchy::control, [HIERARCHY], [User], [USES_NV EXTENSIVE];
    NV_UNDEFINE_SPACE = 0x122, nv::undefine, [PROVISION, INDEX], [User], [USES_NV];
    CHANGE_EPS = 0x124, hierarchy::change_endorsement_seed, [PLATFORM], [User], [USES_NV EXTENSIVE];
    CHANGE_PPS = 0x125, hierarchy::change_platform_seed, [PLATFORM], [User], [USES_NV EXTENSIVE];
    CLEAR = 0x126, hierarchy::clear, [CLEAR], [User], [USES_NV EXTENSIVE];
    CLEAR_CONTROL = 0x127, hierarchy::clear_control, [CLEAR], [User], [USES_NV];
    CLOCK_SET = 0x128, clock::set, [PROVISION], [User], [USES_NV];
    HIERARCHY_CHANGE_AUTH = 0x129, hierarchy::change_auth, [AUTHORITY], [User], [USES_NV SIZED_INPUT];
    NV_DEFINE_SPACE = 0x12a, nv::define, [PROVISION], [User], [USES_NV SIZED_INPUT];
    SET_PRIMARY_POLICY = 0x12e, hierarchy::set_policy, [AUTHORITY], [User], [USES_NV SIZED_INPUT];
    CLOCK_RATE_ADJUST = 0x130, clock::adjust_rate, [PROVISION], [User], [];
    CREATE_PRIMARY = 0x131, object::create_primary, [HIERARCHY or NULL], [User], [SIZED_INPUT SIZED_OUTPUT GIVES_HANDLE];
    NV_GLOBAL_WRITE_LOCK = 0x132, nv::global_write_lock, [PROVISION], [User], [USES_NV];
    GET_COMMAND_AUDIT_DIGEST = 0x133, attest::command_audit, [ENDORSEMENT, OBJECT or NULL], [User, User], [USES_NV SIZED_INPUT SIZED_OUTPUT];
    NV_INCREMENT = 0x134, nv::increment, [NV_AUTH, INDEX], [Writer], [USES_NV];
    NV_SET_BITS = 0x135, nv::set_bits, [NV_AUTH, INDEX], [Writer], [USES_NV];
    NV_EXTEND = 0x136, nv::extend, [NV_AUTH, INDEX], [Writer], [USES_NV SIZED_INPUT];
    NV_WRITE = 0x137, nv::write, [NV_AUTH, INDEX], [Writer], [USES_NV SIZED_INPUT];
    NV_WRITE_LOCK = 0x138, nv::write_lock, [NV_AUTH, INDEX], [Writer], [USES_NV];
    DICTIONARY_ATTACK_LOCK_RESET = 0x139, hierarchy::reset_lockout, [LOCKOUT], [User], [USES_NV];
    DICTIONARY_ATTACK_PARAMETERS = 0x13a, hierarchy::set_lockout, [LOCKOUT], [User], [USES_NV];
    NV_CHANGE_AUTH = 0x13b, nv::change_auth, [INDEX], [Admin], [USES_NV SIZED_INPUT];
    PCR_EVENT = 0x13c, pcr::event, [PCR or NULL], [User], [USES_NV SIZED_INPUT];
    PCR_RESET = 0x13d, pcr::reset, [PCR], [User], [USES_NV];
    SEQUENCE_COMPLETE = 0x13e, sequence::complete, [OBJECT], [User], [SIZED_INPUT SIZED_OUTPUT FLUSHES];
    SET_COMMAND_CODE_AUDIT_STATUS = 0x140, audit::set_status, [PROVISION], [User], [USES_NV];
    INCREMENTAL_SELF_TEST = 0x142, startup::incremental_self_test, [], [], [USES_NV];
    SELF_TEST = 0x143, startup::self_test, [], [], [USES_NV];
    STARTUP = 0x144, startup::startup, [], [], [USES_NV NO_SESSIONS];
    SHUTDOWN = 0x145, startup::shutdown, [], [], [USES_NV];
    STIR_RANDOM = 0x146, symmetric::stir_random, [], [], [USES_NV SIZED_INPUT];
    ACTIVATE_CREDENTIAL = 0x147, credential::activate, [OBJECT, OBJECT], [Admin, User], [SIZED_INPUT SIZED_OUTPUT];
    CERTIFY = 0x148, attest::certify, [OBJECT, OBJECT or NULL], [Admin, User], [SIZED_INPUT SIZED_OUTPUT];
    POLICY_NV = 0x149, policy::nv, [NV_AUTH, INDEX, POLICY_SESSION], [User], [SIZED_INPUT];
    CERTIFY_CREATION = 0x14a, attest::certify_creation, [OBJECT or NULL, OBJECT], [User], [SIZED_INPUT SIZED_OUTPUT];
    DUPLICATE = 0x14b, duplication::duplicate, [OBJECT, OBJECT or NULL], [Duplicate], [SIZED_INPUT SIZED_OUTPUT];
    GET_TIME = 0x14c, attest::time, [ENDORSEMENT, OBJECT or NULL], [User, User], [SIZED_INPUT SIZED_OUTPUT];
    GET_SESSION_AUDIT_DIGEST = 0x14d, attest::session_audit, [ENDORSEMENT, OBJECT or NULL, HMAC_SESSION], [User, User], [SIZED_INPUT SIZED_OUTPUT];
    NV_READ = 0x14e, nv::read, [NV_AUTH, INDEX], [User], [SIZED_OUTPUT];
    NV_READ_LOCK = 0x14f, nv::read_lock, [NV_AUTH, INDEX], [User], [USES_NV];
    OBJECT_CHANGE_AUTH = 0x150, object::change_auth, [OBJECT, OBJECT], [Admin], [SIZED_INPUT SIZED_OUTPUT];
    POLICY_SECRET = 0x151, approval::secret, [ENTITY, POLICY_SESSION], [User], [SIZED_INPUT SIZED_OUTPUT];
    CREATE = 0x153, object::create, [OBJECT], [User], [SIZED_INPUT SIZED_OUTPUT];
    ECDH_ZGEN = 0x154, asymmetric::ecdh_z, [OBJECT], [User], [SIZED_INPUT SIZED_OUTPUT];
    HMAC = 0x155, symmetric::hmac, [OBJECT], [User], [SIZED_INPUT SIZED_OUTPUT];
    IMPORT = 0x156, duplication::import, [OBJECT], [User], [SIZED_INPUT SIZED_OUTPUT];
    LOAD = 0x157, object::load, [OBJECT], [User], [SIZED_INPUT SIZED_OUTPUT GIVES_HANDLE];
    QUOTE = 0x158, attest::quote, [OBJECT or NULL], [User], [SIZED_INPUT SIZED_OUTPUT];
    RSA_DECRYPT = 0x159, asymmetric::rsa_decrypt, [OBJECT], [User], [SIZED_INPUT SIZED_OUTPUT];
    HMAC_START = 0x15b, sequence::start_hmac, [OBJECT], [User], [SIZED_INPUT GIVES_HANDLE];
    SEQUENCE_UPDATE = 0x15c, sequence::update, [OBJECT], [User], [SIZED_INPUT];
    SIGN = 0x15d, asymmetric::sign, [OBJECT], [User], [SIZED_INPUT];
    UNSEAL = 0x15e, object::unseal, [OBJECT], [User], [SIZED_OUTPUT];
    POLICY_SIGNED = 0x160, approval::signed, [OBJECT, POLICY_SESSION], [], [SIZED_INPUT SIZED_OUTPUT];
    CONTEXT_LOAD = 0x161, context::load, [], [], [GIVES_HANDLE NO_SESSIONS];
    CONTEXT_SAVE = 0x162, context::save, [CONTEXT], [], [NO_SESSIONS];
    ECDH_KEY_GEN = 0x163, asymmetric::ecdh_key, [OBJECT], [], [SIZED_OUTPUT];
    ENCRYPT_DECRYPT = 0x164, symmetric::encrypt_decrypt, [OBJECT], [User], [SIZED_OUTPUT];
    FLUSH_CONTEXT = 0x165, context::flush, [], [], [NO_SESSIONS];
    LOAD_EXTERNAL = 0x167, object::load_external, [], [], [SIZED_INPUT SIZED_OUTPUT GIVES_HANDLE];
    MAKE_CREDENTIAL = 0x168, credential::make, [OBJECT], [], [SIZED_INPUT SIZED_OUTPUT];
    NV_READ_PUBLIC = 0x169, nv::read_public, [INDEX], [], [SIZED_OUTPUT];
    POLICY_AUTHORIZE = 0x16a, approval::authorize, [POLICY_SESSION], [], [SIZED_INPUT];
    POLICY_AUTH_VALUE = 0x16b, policy::auth_value, [POLICY_SESSION], [], [];
    POLICY_COMMAND_CODE = 0x16c, policy::command_code, [POLICY_SESSION], [], [];
    POLICY_COUNTER_TIMER = 0x16d, policy::counter_timer, [POLICY_SESSION], [], [SIZED_INPUT];
    POLICY_CP_HASH = 0x16e, policy::command_hash, [POLICY_SESSION], [], [SIZED_INPUT];
    POLICY_LOCALITY = 0x16f, policy::locality, [POLICY_SESSION], [], [];
    POLICY_NAME_HASH = 0x170, policy::name_hash, [POLICY_SESSION], [], [SIZED_INPUT];
    POLICY_OR = 0x171, policy::or, [POLICY_SESSION], [], [];
    POLICY_TICKET = 0x172, approval::ticket, [POLICY_SESSION], [], [SIZED_INPUT];
    READ_PUBLIC = 0x173, object::read_public, [OBJECT], [], [SIZED_OUTPUT];
    RSA_ENCRYPT = 0x174, asymmetric::rsa_encrypt, [OBJECT], [], [SIZED_INPUT SIZED_OUTPUT];
    START_AUTH_SESSION = 0x176, session::start, [OBJECT or NULL, ENTITY or NULL], [], [SIZED_INPUT SIZED_OUTPUT GIVES_HANDLE];
    VERIFY_SIGNATURE = 0x177, asymmetric::verify, [OBJECT], [], [SIZED_INPUT];
    ECC_PARAMETERS = 0x178, asymmetric::ecc_parameters, [], [], [];
    GET_CAPABILITY = 0x17a, capability::get, [], [], [];
    GET_RANDOM = 0x17b, symmetric::get_random, [], [], [SIZED_OUTPUT];
    GET_TEST_RESULT = 0x17c, startup::test_result, [], [], [SIZED_OUTPUT];
    HASH = 0x17d, symmetric::hash, [], [], [SIZED_INPUT SIZED_OUTPUT];
    PCR_READ = 0x17e, pcr::read, [], [], [];
    POLICY_PCR = 0x17f, policy::pcr, [POLICY_SESSION], [], [SIZED_INPUT];
    POLICY_RESTART = 0x180, session::restart, [POLICY_SESSION], [], [];
    READ_CLOCK = 0x181, clock::read, [], [], [];
    PCR_EXTEND = 0x182, pcr::extend, [PCR or NULL], [User], [USES_NV];
    NV_CERTIFY = 0x184, attest::nv, [OBJECT or NULL, NV_AUTH, INDEX], [User, User], [SIZED_INPUT SIZED_OUTPUT];
    EVENT_SEQUENCE_COMPLETE = 0x185, sequence::complete_event, [PCR or NULL, OBJECT], [User, User], [USES_NV SIZED_INPUT FLUSHES];
    HASH_SEQUENCE_START = 0x186, sequence::start_hash, [], [], [SIZED_INPUT GIVES_HANDLE];
    POLICY_DUPLICATION_SELECT = 0x188, policy::duplication_select, [POLICY_SESSION], [], [SIZED_INPUT];
    POLICY_GET_DIGEST = 0x189, session::digest, [POLICY_SESSION], [], [SIZED_OUTPUT];
    TEST_PARMS = 0x18a, capability::test_parameters, [], [], [];
    COMMIT = 0x18b, ephemeral::commit, [OBJECT], [User], [SIZED_INPUT SIZED_OUTPUT];
    POLICY_PASSWORD = 0x18c, policy::password, [POLICY_SESSION], [], [];
    ZGEN_2_PHASE = 0x18d, ephemeral::finish_exchange, [OBJECT], [User], [SIZED_INPUT SIZED_OUTPUT];
    EC_EPHEMERAL = 0x18e, ephemeral::start_exchange, [], [], [SIZED_OUTPUT];
    POLICY_NV_WRITTEN = 0x18f, policy::nv_written, [POLICY_SESSION], [], [];
    POLICY_TEMPLATE = 0x190, policy::template, [POLICY_SESSION], [], [SIZED_INPUT];
    CREATE_LOADED = 0x191, object::create_loaded, [PARENT or NULL], [User], [SIZED_INPUT SIZED_OUTPUT GIVES_HANDLE];
    POLICY_AUTHORIZE_NV = 0x192, approval::authorize_nv, [NV_AUTH, INDEX, POLICY_SESSION], [User], [];
    ENCRYPT_DECRYPT_2 = 0x193, symmetric::encrypt_decrypt_2, [OBJECT], [User], [SIZED_INPUT SIZED_OUTPUT];
}
