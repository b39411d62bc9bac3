//! Why a file cannot be hardened.

use std::fmt;

/// A statement that cannot be hardened, and the function that holds it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Error {
    /// The function's symbol, unless the statement is outside any.
    pub function: Option<String>,
    /// The statement.
    pub statement: String,
    /// What is wrong with it.
    pub problem: Problem,
}

/// What is wrong with a statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Problem {
    /// It is not a Cortex-M4 instruction that the hardener knows.
    UnknownInstruction,
    /// The instruction is known, but not with these operands.
    UnknownOperands,
    /// It is code outside any function.
    OutsideFunction,
    /// It makes code that the hardener cannot see.
    Macro,
    /// It names `r9`.
    ReservedRegister,
    /// Only the trusted kernel may run it.
    Privileged,
    /// It jumps to a computed address inside a function.
    ComputedJump,
    /// It sets `sp` in a way that cannot be checked.
    StackPointer,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(function) = &self.function {
            write!(f, "in function `{function}`: ")?;
        }
        let explanation = match self.problem {
            Problem::UnknownInstruction => {
                "is not an instruction that the hardener understands; rewrite it"
            }
            Problem::UnknownOperands => {
                "has operands that the hardener does not understand; use registers and plain numbers"
            }
            Problem::OutsideFunction => {
                "is outside any function; put `.type NAME, %function` before the label that starts it"
            }
            Problem::Macro => "hides code from the hardener; expand it",
            Problem::ReservedRegister => {
                "uses r9, which holds the shadow stack; use another register"
            }
            Problem::Privileged => {
                "is privileged; use a checked call such as __disable_irq(), or mark the file trusted"
            }
            Problem::ComputedJump => {
                "jumps to a computed address that cannot be checked; take a label's address only \
                 with `.word`, and for a very large switch compile with -fno-jump-tables"
            }
            Problem::StackPointer => {
                "sets sp in a way that cannot be checked; use `mov sp, REGISTER`"
            }
        };
        write!(f, "`{}` {explanation}", self.statement.trim())
    }
}

impl std::error::Error for Error {}
