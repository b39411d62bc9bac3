//! Every instruction that the hardener understands, by the shape of its operands.

use std::collections::HashMap;
use std::sync::LazyLock;

/// What an instruction does with its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Writes its first operand, and reads the rest.
    Unary,
    /// The same, but the two-operand form also reads the first.
    Binary,
    /// Reads all, and writes the first.
    Modify,
    /// Writes its first two operands.
    Long,
    /// Reads all, and writes the first two.
    LongModify,
    /// Reads all, and writes the flags.
    Compare,
    /// Writes no core register.
    Inert,
    /// Writes its leading core registers, if it has any.
    FloatMove,
    Load,
    LoadMultiple,
    Store,
    StoreMultiple,
    StoreExclusive,
    Branch,
    CompareBranch,
    Call,
    IndirectCall,
    IndirectBranch,
    TableBranch,
    Trap,
    /// Changes processor state that only the trusted kernel may.
    Privileged,
}

const TABLE: &[(Class, &str)] = &[
    (
        Class::Unary,
        "mov movw mvn neg adr rrx clz rbit rev rev16 revsh sxtb sxth uxtb uxth sxtb16 uxtb16 \
         ubfx sbfx usat ssat usat16 ssat16 mrs mla mls smlabb smlabt smlatb smlatt smlawb smlawt \
         smlad smladx smlsd smlsdx smmla smmlar smmls smmlsr usada8",
    ),
    (
        Class::Binary,
        "add addw adc sub subw sbc rsb and orr orn eor bic lsl lsr asr ror mul sdiv udiv \
         sxtab sxtah uxtab uxtah sxtab16 uxtab16 pkhbt pkhtb sel usad8 qadd qsub qdadd qdsub \
         smulbb smulbt smultb smultt smulwb smulwt smuad smuadx smusd smusdx smmul smmulr \
         sadd8 sadd16 ssub8 ssub16 sasx ssax uadd8 uadd16 usub8 usub16 uasx usax \
         qadd8 qadd16 qsub8 qsub16 qasx qsax uqadd8 uqadd16 uqsub8 uqsub16 uqasx uqsax \
         shadd8 shadd16 shsub8 shsub16 shasx shsax uhadd8 uhadd16 uhsub8 uhsub16 uhasx uhsax",
    ),
    (Class::Modify, "movt bfi bfc"),
    (Class::Long, "umull smull"),
    (
        Class::LongModify,
        "umlal smlal umaal smlalbb smlalbt smlaltb smlaltt smlald smlaldx smlsld smlsldx",
    ),
    (Class::Compare, "cmp cmn tst teq"),
    (
        Class::Inert,
        "nop yield wfi wfe sev dmb dsb isb clrex pld pli bkpt vmsr vabs vadd vsub vmul vnmul vdiv \
         vneg vsqrt vmla vmls vnmla vnmls vfma vfms vfnma vfnms vcmp vcmpe vcvt vcvtr vcvtb vcvtt",
    ),
    (Class::FloatMove, "vmov vmrs"),
    (
        Class::Load,
        "ldr ldrb ldrh ldrsb ldrsh ldrd ldrt ldrbt ldrht ldrsbt ldrsht ldrex ldrexb ldrexh vldr",
    ),
    (
        Class::LoadMultiple,
        "ldm ldmia ldmfd ldmdb pop vldm vldmia vldmdb vpop",
    ),
    (Class::Store, "str strb strh strd strt strbt strht vstr"),
    (
        Class::StoreMultiple,
        "stm stmia stmea stmdb stmfd push vstm vstmia vstmdb vpush",
    ),
    (Class::StoreExclusive, "strex strexb strexh"),
    (Class::Branch, "b"),
    (Class::CompareBranch, "cbz cbnz"),
    (Class::Call, "bl"),
    (Class::IndirectCall, "blx"),
    (Class::IndirectBranch, "bx"),
    (Class::TableBranch, "tbb tbh"),
    (Class::Trap, "udf"),
    (Class::Privileged, "msr cpsid cpsie svc"),
];

const FLAG_SETTERS: &str =
    "mov mvn neg rrx add adc sub sbc rsb and orr orn eor bic lsl lsr asr ror mul";

/// Conditions in encoding order, so that flipping the lowest bit inverts one.
const CONDITIONS: [&str; 14] = [
    "eq", "ne", "cs", "cc", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le",
];

/// A condition other than "always".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition(usize);

impl Condition {
    pub fn inverse(self) -> Self {
        Self(self.0 ^ 1)
    }

    pub fn name(self) -> &'static str {
        CONDITIONS[self.0]
    }
}

/// A mnemonic, taken apart.
#[derive(Clone, Copy, Debug)]
pub struct Mnemonic {
    pub name: &'static str,
    pub class: Class,
    pub sets_flags: bool,
    pub condition: Option<Condition>,
}

/// Looks up a lower-case mnemonic without its dotted suffix.
pub fn lookup(spelling: &str) -> Option<Mnemonic> {
    static SPELLINGS: LazyLock<HashMap<String, Mnemonic>> = LazyLock::new(spellings);
    SPELLINGS.get(spelling).copied()
}

fn spellings() -> HashMap<String, Mnemonic> {
    let mut conditions = vec![("", None), ("al", None)];
    conditions.extend([("hs", Some(Condition(2))), ("lo", Some(Condition(3)))]);
    conditions.extend((0..14).map(|index| (CONDITIONS[index], Some(Condition(index)))));
    let mut all = HashMap::new();
    for &(class, names) in TABLE {
        for name in names.split_whitespace() {
            let may_set_flags = FLAG_SETTERS.split(' ').any(|setter| setter == name);
            for &(ending, condition) in &conditions {
                let mut mnemonic = Mnemonic {
                    name,
                    class,
                    sets_flags: false,
                    condition,
                };
                all.insert(format!("{name}{ending}"), mnemonic);
                if may_set_flags {
                    mnemonic.sets_flags = true;
                    all.insert(format!("{name}s{ending}"), mnemonic);
                }
            }
        }
    }
    all
}
