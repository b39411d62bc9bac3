//! The vault, which keeps each client's secrets apart. guests/vault.h is its protocol.

mod first_format;
mod in_flash;
mod journal;
mod protocol;
mod table;
mod wear;

pub use in_flash::{FlashVault, Keys};
pub use journal::{BANK_SIZE, Flash, PAGE_SIZE};
pub use protocol::{Request, Status, serve};
pub use table::{TABLE_SIZE, Table};
