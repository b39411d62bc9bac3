//! Linux's users. A static program has no name service, so names come from /etc/passwd.

use std::{fmt, fs, io};

use crate::failure::{Code, Failure};

/// A user, by its id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct User(pub u32);

fn accounts() -> Vec<(String, User)> {
    let account = |line: &str| {
        let mut fields = line.split(':');
        Some((fields.next()?.into(), User(fields.nth(1)?.parse().ok()?)))
    };
    let file = fs::read("/etc/passwd").unwrap_or_default();
    Vec::from_iter(String::from_utf8_lossy(&file).lines().filter_map(account))
}

impl User {
    pub const ROOT: Self = Self(0);

    pub fn current() -> Self {
        // SAFETY: the call takes no arguments, and cannot fail.
        Self(unsafe { libc::geteuid() })
    }

    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let named = accounts().into_iter().find(|(name, _)| name == text);
        // To the kernel, the highest id means no change.
        let numbered = text.parse().ok().filter(|&id| id != u32::MAX).map(Self);
        (named.map(|(_, user)| user).or(numbered))
            .ok_or("/etc/passwd has no such user: add it, or give its number")
    }

    /// Whether this process may act for it.
    pub fn is_permitted(self) -> bool {
        [self, Self::ROOT].contains(&Self::current())
    }

    pub fn check_permitted(self) -> Result<(), Failure> {
        let message = || format!("only root may manage {self}'s keys");
        (self.is_permitted().then_some(())).ok_or_else(|| Failure::new(Code::Denied, message()))
    }

    /// Runs `work` with this effective user, which is the one that the TEE is told of.
    pub fn act<T>(self, work: impl FnOnce() -> T) -> Result<T, Failure> {
        let switch = |user: Self| {
            // SAFETY: the argument is no address.
            if unsafe { libc::seteuid(user.0) } == 0 {
                return Ok(());
            }
            let message = format!("cannot act as {user}: {}", io::Error::last_os_error());
            Err(Failure::new(Code::Denied, message))
        };
        let own = Self::current();
        // A unit's filter of system calls may forbid `seteuid`.
        if self == own {
            return Ok(work());
        }
        switch(self)?;
        let result = work();
        switch(own).map(|()| result)
    }
}

/// Its name, or else its number.
impl fmt::Display for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match accounts().into_iter().find(|(_, user)| user == self) {
            Some((name, _)) => f.write_str(&name),
            None => self.0.fmt(f),
        }
    }
}
