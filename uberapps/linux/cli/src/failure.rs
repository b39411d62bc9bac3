//! Errors, and the exit code of each.

use ravelin_abi::call::CallError;
use ravelin_doorbell::Error;

pub const EXIT_CODES: &str = "\
Exit codes:
  0  success
  1  the operation failed
  2  the command line is wrong
  3  no hypervisor, TEE driver or supplicant, or no access to it
  4  the image lacks the uberapp or the trusted app
  5  a policy forbids it
  6  --check found a problem";

#[derive(Clone, Copy, Debug)]
pub enum Code {
    Failed = 1,
    Usage = 2,
    Unreachable = 3,
    NotInImage = 4,
    Denied = 5,
    CheckFailed = 6,
}

#[derive(Debug)]
pub struct Failure {
    pub code: Code,
    pub message: String,
}

impl Failure {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { code, message }
    }

    pub fn usage(problem: impl std::fmt::Display) -> Self {
        Self::new(Code::Usage, format!("{problem}; try --help"))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let (code, advice) = match error {
            Error::Absent | Error::Memory(_) => (Code::Unreachable, ""),
            Error::Call(CallError::NOT_SUPPORTED) => {
                (Code::NotInImage, "; turn its uberapp on in board.toml")
            }
            Error::Call(CallError::DENIED) => (Code::Denied, "; board.toml sets that policy"),
            _ => (Code::Failed, ""),
        };
        Self::new(code, format!("{error}{advice}"))
    }
}
