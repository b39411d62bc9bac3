//! Encrypted snapshots of the table, appended to flash. This is the vault's format 2.
//!
//! The last mebibyte of the first 16 is four banks, each as large as the largest erase sector. A
//! bank's first page holds [`LABEL`]. A snapshot is the table's bytes under AES-256-GCM-SIV, in
//! whole pages, and then a page with a [`Trailer`]. The trailer is programmed last, so a snapshot
//! that has one is complete. Each is written twice, and the highest generation is the current one.
//! When a bank is full, the next is erased: the current snapshot is never in it.
//!
//! GCM-SIV stays safe when a nonce repeats. That matters because the Zynq has no random number
//! generator, and no counter that an attacker could not set back.

use aes_gcm_siv::{AeadInPlace, Aes256GcmSiv, KeyInit, Nonce};
use sha2::{Digest, Sha256};
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::protocol::Status;
use super::table::{TABLE_SIZE, Table};

/// What is erased at once: one sector of 256 KiB, or four of 64.
pub const BANK_SIZE: u32 = 256 << 10;
/// What is programmed at once.
pub const PAGE_SIZE: usize = 256;
const PAGE: u32 = PAGE_SIZE as u32;

pub(super) const START: u32 = 15 << 20;
/// The banks' addresses.
pub(super) const BANKS: [u32; 4] = [
    START,
    START + BANK_SIZE,
    START + 2 * BANK_SIZE,
    START + 3 * BANK_SIZE,
];
/// Not the vault's. If it is blank, it is borrowed to convert a first format that fills every bank.
pub(super) const BORROWED_BANK: u32 = START - BANK_SIZE;

const LABEL: [u8; 8] = *b"RVLVAULT";
const TRAILER_MARK: [u8; 4] = *b"RVLV";
const VERSION: u32 = 2;
const COPIES: u32 = 2;
const ERASED: u8 = 0xff;

const _: () = assert!(PAGE + COPIES * (TABLE_SIZE as u32 + PAGE) <= BANK_SIZE);

/// NOR flash. A power cut may leave anything in the page or the bank that was being changed.
pub trait Flash {
    /// Reads a multiple of four bytes.
    fn read(&mut self, address: u32, bytes: &mut [u8]) -> Result<(), Status>;

    /// Clears the bits of a page that are clear in `bytes`.
    fn program(&mut self, address: u32, bytes: &[u8; PAGE_SIZE]) -> Result<(), Status>;

    /// Sets every bit of a bank.
    fn erase(&mut self, bank: u32) -> Result<(), Status>;
}

/// What a snapshot says of itself. It is the cipher's associated data.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Description {
    mark: [u8; 4],
    version: U32,
    generation: U64,
    length: U32,
    chores: U32,
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Trailer {
    description: Description,
    tag: [u8; 16],
    /// Needs no key, and so tells a torn trailer from one that another device wrote.
    checksum: [u8; 32],
}

impl Trailer {
    fn expected_checksum(&self) -> [u8; 32] {
        let hash = Sha256::new().chain_update(self.description.as_bytes());
        hash.chain_update(self.tag).finalize().into()
    }

    fn nonce(&self) -> Nonce {
        let mut nonce = Nonce::default();
        nonce[..8].copy_from_slice(self.description.generation.as_bytes());
        nonce
    }
}

/// Where the journal goes on.
#[derive(Clone, Copy)]
pub(super) struct Head {
    /// The address of the last page written.
    last_page: u32,
    generation: u64,
    /// Bits that every snapshot carries, for work that must outlast a power cut.
    pub chores: u32,
    /// Both copies of the current snapshot were written to the end.
    pub has_both_copies: bool,
}

impl Head {
    pub fn bank(&self) -> u32 {
        self.last_page / BANK_SIZE * BANK_SIZE
    }
}

/// The copies of the newest snapshot, the later one first, each with its trailer's address.
pub(super) struct Newest([Option<(u32, Trailer)>; COPIES as usize]);

pub(super) struct Journal<F>(pub F);

impl<F: Flash> Journal<F> {
    pub fn find_newest(&mut self) -> Result<Option<Newest>, Status> {
        let mut copies: [Option<(u32, Trailer)>; _] = [None, None];
        for address in (BORROWED_BANK..BANKS[3] + BANK_SIZE).step_by(PAGE_SIZE) {
            let Some(trailer) = self.read_trailer(address)? else {
                continue;
            };
            let newest = copies[0].map_or(0, |(_, newest)| newest.description.generation.get());
            let generation = trailer.description.generation.get();
            if generation >= newest {
                let earlier = copies[0].filter(|_| generation == newest);
                copies = [Some((address, trailer)), earlier];
            }
        }
        Ok(copies[0].map(|_| Newest(copies)))
    }

    /// Never falls back to an older snapshot, which would undo a change that was acknowledged.
    pub fn load(
        &mut self,
        Newest(copies): Newest,
        key: &[u8; 32],
        table: &mut Table<'_>,
    ) -> Result<Head, Status> {
        for (attempt, (last_page, trailer)) in copies.into_iter().flatten().enumerate() {
            let description = trailer.description;
            let length = description.length.get() as usize;
            if description.version != VERSION || length > TABLE_SIZE {
                break;
            }
            let pages = &mut table.memory[..length.next_multiple_of(PAGE_SIZE)];
            self.0.read(last_page - pages.len() as u32, pages)?;
            table.length = length;
            if decrypt(key, &trailer, table) {
                return Ok(Head {
                    last_page,
                    generation: description.generation.get(),
                    chores: description.chores.get(),
                    has_both_copies: attempt == 0 && copies[1].is_some(),
                });
            }
        }
        Err(Status::Damaged)
    }

    /// Readies a bank for the first snapshot. Nothing in it may be needed.
    pub fn begin(&mut self, bank: u32, chores: u32) -> Result<Head, Status> {
        // An erase that is cut short leaves noise, which would pass for someone else's data. So a
        // bank is used as it is, for as long as that is possible.
        if !self.is_labelled(bank)? && !self.is_filled(bank, BANK_SIZE, ERASED)? {
            self.erase(bank)?;
        }
        self.program(bank, &LABEL)?;
        Ok(Head {
            last_page: bank,
            generation: 0,
            chores,
            has_both_copies: false,
        })
    }

    /// Erases the bank after the head's, and moves the head there.
    pub fn advance(&mut self, head: &mut Head) -> Result<(), Status> {
        let next = BANKS.into_iter().find(|&bank| bank > head.bank());
        // With no snapshot yet, the other banks may hold the first format.
        let bank = match head.generation {
            0 => head.bank(),
            _ => next.unwrap_or(START),
        };
        self.erase(bank)?;
        self.program(bank, &LABEL)?;
        head.last_page = bank;
        Ok(())
    }

    /// Writes the table as the next snapshot. After a failure, `head` must be found again.
    pub fn commit(
        &mut self,
        head: &mut Head,
        key: &[u8; 32],
        table: &mut Table<'_>,
    ) -> Result<(), Status> {
        if !self.skip_to_room(head, commit_size(table))? {
            self.advance(head)?;
        }
        head.generation = head.generation.checked_add(1).ok_or(Status::Full)?;
        let mut trailer = Trailer::new_zeroed();
        trailer.description = Description {
            mark: TRAILER_MARK,
            version: VERSION.into(),
            generation: head.generation.into(),
            length: (table.length as u32).into(),
            chores: head.chores.into(),
        };
        let bytes = &mut table.memory[..table.length];
        trailer.tag = Aes256GcmSiv::new(key.into())
            .encrypt_in_place_detached(&trailer.nonce(), trailer.description.as_bytes(), bytes)
            .or(Err(Status::Full))?
            .into();
        trailer.checksum = trailer.expected_checksum();
        for _ in 0..COPIES {
            for page in bytes.chunks(PAGE_SIZE).chain([trailer.as_bytes()]) {
                head.last_page += PAGE;
                self.program(head.last_page, page)?;
            }
        }
        head.has_both_copies = true;
        let is_intact = decrypt(key, &trailer, table);
        is_intact.then_some(()).ok_or(Status::Damaged)
    }

    pub fn erase(&mut self, bank: u32) -> Result<(), Status> {
        self.0.erase(bank)?;
        let is_blank = self.is_filled(bank, BANK_SIZE, ERASED)?;
        is_blank.then_some(()).ok_or(Status::FlashFailed)
    }

    /// Whether a bank is blank, or was when a journal began in it.
    pub fn is_free(&mut self, bank: u32) -> Result<bool, Status> {
        Ok(self.is_labelled(bank)? || self.is_filled(bank, BANK_SIZE, ERASED)?)
    }

    pub fn is_filled(&mut self, start: u32, size: u32, byte: u8) -> Result<bool, Status> {
        let mut page = [0; PAGE_SIZE];
        for address in (start..start + size).step_by(PAGE_SIZE) {
            self.0.read(address, &mut page)?;
            if page != [byte; PAGE_SIZE] {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether a bank starts with the label, or with what a power cut left of it.
    fn is_labelled(&mut self, bank: u32) -> Result<bool, Status> {
        let mut page = [0; PAGE_SIZE];
        self.0.read(bank, &mut page)?;
        let mut pairs = page.into_iter().zip(padded(&LABEL));
        Ok(page != [ERASED; PAGE_SIZE] && pairs.all(|(found, wanted)| found & wanted == wanted))
    }

    /// Moves the head past anything that power cuts left, until `size` blank bytes follow it.
    fn skip_to_room(&mut self, head: &mut Head, size: u32) -> Result<bool, Status> {
        for address in (head.last_page + PAGE..head.bank() + BANK_SIZE).step_by(PAGE_SIZE) {
            if !self.is_filled(address, PAGE, ERASED)? {
                head.last_page = address;
            } else if address - head.last_page == size {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn read_trailer(&mut self, address: u32) -> Result<Option<Trailer>, Status> {
        let mut trailer = Trailer::new_zeroed();
        self.0.read(address, &mut trailer.description.mark)?;
        if trailer.description.mark != TRAILER_MARK {
            return Ok(None);
        }
        self.0.read(address, trailer.as_mut_bytes())?;
        Ok(Some(trailer).filter(|trailer| trailer.checksum == trailer.expected_checksum()))
    }

    /// Reads the page back, because a protected or worn flash reports nothing.
    fn program(&mut self, address: u32, bytes: &[u8]) -> Result<(), Status> {
        let (page, mut stored) = (padded(bytes), [0; PAGE_SIZE]);
        self.0.program(address, &page)?;
        self.0.read(address, &mut stored)?;
        (stored == page).then_some(()).ok_or(Status::FlashFailed)
    }
}

/// The bytes of flash that a commit of the table takes.
pub(super) fn commit_size(table: &Table<'_>) -> u32 {
    COPIES * (table.length.next_multiple_of(PAGE_SIZE) as u32 + PAGE)
}

fn padded(bytes: &[u8]) -> [u8; PAGE_SIZE] {
    let mut page = [ERASED; PAGE_SIZE];
    page[..bytes.len()].copy_from_slice(bytes);
    page
}

/// Says whether the table was authentic.
fn decrypt(key: &[u8; 32], trailer: &Trailer, table: &mut Table<'_>) -> bool {
    let (description, tag) = (trailer.description.as_bytes(), &trailer.tag.into());
    let bytes = &mut table.memory[..table.length];
    Aes256GcmSiv::new(key.into())
        .decrypt_in_place_detached(&trailer.nonce(), description, bytes, tag)
        .is_ok()
}
