//! Linux's memory, and its driver's and supplicant's answers to RPCs.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use ravelin_abi::tee::payload::BASE;
use ravelin_abi::trusted_os::KEEP_FILE;
use ravelin_optee_abi::message::{Header, NONCONTIG, Parameter, TMEM_OUTPUT};
use ravelin_optee_abi::{Error, Result, Uuid, rpc, smc};
use zerocopy::{FromBytes, IntoBytes};

use crate::descriptor::PAGE;

/// Linux's RAM, which spans the TEE's own addresses.
pub const RAM: Range<u64> = 0x1000..5 << 30;
/// RAM from here on faults, as pages do that the hypervisor has taken from Linux.
pub const MAPPED_END: u64 = 0x2_0000;
/// The page that holds the messages of calls.
pub const MESSAGES: u64 = 0x2000;
/// A page for a list of pages.
pub const PAGE_LIST: u64 = 0x3000;
/// Pages for clients' buffers.
pub const CLIENT_PAGES: Range<u64> = 0x8000..0x1_0000;
/// What Linux gives a call that has no room for its RPCs.
pub const MAILBOXES: u64 = 0x1000;
/// The one buffer that the supplicant shares, and the list of its pages.
const TRANSFER: Range<u64> = 0x1_0000..MAPPED_END;
const TRANSFER_LIST: u64 = 0x7000;

/// How Linux answers one RPC.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reply {
    /// As it should.
    Honest,
    /// It does nothing, and gives this result.
    Skip(Result),
    /// It does the work, but gives this result.
    Misreport(Result),
    /// It does the work, and then changes a 64-bit word of the four parameters.
    Parameter(u8, u64),
    /// The same for the list of the shared buffer's pages.
    Page(u8, u64),
    /// The same for that buffer's contents.
    Data(u8, u64),
    /// It gives this address, if it was asked for room for RPCs.
    Mailbox(u64),
}

/// Linux, with its supplicant.
pub struct Linux {
    /// The answers to the next RPCs. After those it is honest.
    pub replies: VecDeque<Reply>,
    /// The supplicant's `.ta` files.
    pub tas: BTreeMap<Uuid, Vec<u8>>,
    /// The supplicant's directory.
    pub files: BTreeMap<String, Vec<u8>>,
    /// How large a file can grow.
    pub disk_size: usize,
    /// The owner of each open socket, by its handle.
    pub sockets: BTreeMap<u64, u64>,
    /// The ranges that the kernel has written to during the latest call.
    pub written: Vec<Range<u64>>,
    /// Where the current call left room for its RPCs.
    pub(super) rpc_area: u64,
    /// Whether an answer may have kept the kernel from freeing what it was given.
    pub(super) has_misled: bool,
    /// How many buffers the kernel has been given and has not freed.
    pub(super) allocations: i64,
    /// The name behind each open descriptor, and how far a listing has come.
    pub(super) descriptors: BTreeMap<u64, (String, usize)>,
    last_descriptor: u64,
    memory: Vec<u8>,
}

impl Default for Linux {
    fn default() -> Self {
        Self {
            replies: VecDeque::new(),
            tas: BTreeMap::new(),
            files: [(KEEP_FILE.into(), Vec::new())].into(),
            disk_size: 256 << 10,
            sockets: BTreeMap::new(),
            written: Vec::new(),
            rpc_area: MESSAGES,
            has_misled: false,
            allocations: 0,
            descriptors: BTreeMap::new(),
            last_descriptor: 0,
            memory: vec![0; MAPPED_END as usize],
        }
    }
}

pub(super) fn assert_is_ram(address: u64, length: usize) {
    let end = address + length as u64;
    assert!(
        RAM.start <= address && end <= RAM.end,
        "{address:#x} is not RAM"
    );
    assert!(
        end <= BASE || address >= 1 << 32,
        "{address:#x} is the TEE's own"
    );
}

impl Linux {
    /// Writes to its memory.
    pub fn put(&mut self, address: u64, bytes: &[u8]) {
        self.memory[address as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    /// Reads from its memory.
    pub fn get<T: FromBytes>(&self, address: u64) -> T {
        let (value, _) = T::read_from_prefix(&self.memory[address as usize..]).unwrap();
        value
    }

    /// The bytes that the TEE accesses, unless they fault.
    pub(super) fn bytes(&mut self, address: u64, length: usize) -> Option<&mut [u8]> {
        assert_is_ram(address, length);
        self.memory.get_mut(address as usize..)?.get_mut(..length)
    }

    /// Serves an RPC of `thread`'s, and returns the registers to resume it with.
    pub(super) fn serve(
        &mut self,
        thread: u32,
        request: u32,
        [_, cookie]: [u32; 2],
        clock: &mut u64,
    ) -> [u64; 8] {
        let reply = self.replies.pop_front().unwrap_or(Reply::Honest);
        self.has_misled |= reply != Reply::Honest;
        let allocated = MAILBOXES + 0x100 * u64::from(thread);
        match request {
            smc::RETURN_RPC_ALLOC => {
                self.allocations += 1;
                let address = match reply {
                    Reply::Mailbox(address) => address,
                    _ => allocated,
                };
                return [0, address >> 32, address & 0xffff_ffff, 0, 0, 1, 0, 0];
            }
            smc::RETURN_RPC_FREE => self.allocations -= 1,
            smc::RETURN_RPC_CMD if cookie == 0 => self.command(self.rpc_area, reply, clock),
            smc::RETURN_RPC_CMD => self.command(allocated, reply, clock),
            _ => panic!("the kernel made the unknown RPC {request:#x}"),
        }
        [0; 8]
    }

    fn command(&mut self, address: u64, reply: Reply, clock: &mut u64) {
        let body = address + size_of::<Header>() as u64;
        let (mut header, mut parameters): (Header, _) = (self.get(address), self.get(body));
        let result = match reply {
            Reply::Skip(result) => result,
            _ => self.answer(header.command, &mut parameters, clock),
        };
        header.result = Error::code_of(match reply {
            Reply::Misreport(result) => result,
            _ => result,
        });
        self.put(address, header.as_bytes());
        self.put(body, parameters.as_bytes());
        let (start, index, value) = match reply {
            Reply::Parameter(index, value) => (body, index % 16, value),
            Reply::Page(index, value) => (TRANSFER_LIST, index, value),
            Reply::Data(index, value) => (TRANSFER.start, index, value),
            _ => return,
        };
        self.put(start + 8 * u64::from(index), value.as_bytes());
    }

    fn answer(&mut self, command: u32, parameters: &mut [Parameter; 4], clock: &mut u64) -> Result {
        let first = &mut parameters[0];
        match command {
            rpc::CMD_SHM_ALLOC if first.b > TRANSFER.end - TRANSFER.start => {
                return Err(Error::OUT_OF_MEMORY);
            }
            rpc::CMD_SHM_ALLOC => {
                self.allocations += 1;
                let pages = Vec::from_iter(TRANSFER.step_by(PAGE));
                self.put(TRANSFER_LIST, pages.as_bytes());
                *first = Parameter::new(TMEM_OUTPUT | NONCONTIG, TRANSFER_LIST, first.b, 1);
            }
            rpc::CMD_SHM_FREE => self.allocations -= 1,
            rpc::CMD_SUSPEND => *clock += first.a.min(1000),
            rpc::CMD_GET_TIME => (first.a, first.b) = (1_000_000 + *clock / 1000, 0),
            rpc::CMD_LOAD_TA => {
                let uuid = Uuid(zerocopy::transmute!([first.a, first.b]));
                let file = self.tas.get(&uuid).ok_or(Error::ITEM_NOT_FOUND)?.clone();
                self.give(&file, &mut parameters[1]);
            }
            rpc::CMD_FS => return self.file_operation(parameters),
            rpc::CMD_SOCKET => return self.socket_operation(parameters),
            // Every plugin answers with the bytes that it was given.
            rpc::CMD_SUPP_PLUGIN => parameters[2].b = parameters[3].b,
            _ => return Err(Error::NOT_SUPPORTED),
        }
        Ok(())
    }

    /// A socket takes all that it is sent, and receives `datagram`.
    fn socket_operation(&mut self, parameters: &mut [Parameter; 4]) -> Result {
        let [operation, owner, handle] = [parameters[0].a, parameters[0].b, parameters[0].c];
        match operation {
            rpc::SOCKET_OPEN => {
                self.last_descriptor += 1;
                self.sockets.insert(self.last_descriptor, owner);
                parameters[3].a = self.last_descriptor;
            }
            rpc::SOCKET_CLOSE_ALL => self.sockets.retain(|_, own| *own != owner),
            _ if self.sockets.get(&handle) != Some(&owner) => return Err(Error::BAD_PARAMETERS),
            rpc::SOCKET_CLOSE => drop(self.sockets.remove(&handle)),
            rpc::SOCKET_SEND => parameters[2].b = parameters[1].b,
            _ => self.give(b"datagram", &mut parameters[1]),
        }
        Ok(())
    }

    fn give(&mut self, bytes: &[u8], buffer: &mut Parameter) {
        self.put(TRANSFER.start, bytes);
        buffer.b = bytes.len() as u64;
    }

    fn file_operation(&mut self, [first, buffer, output, _]: &mut [Parameter; 4]) -> Result {
        let length = buffer.b.min(TRANSFER.end - TRANSFER.start) as usize;
        let given = &self.memory[TRANSFER.start as usize..][..length];
        let name = || String::from(String::from_utf8_lossy(given).trim_matches(['/', '\0']));
        match first.a {
            rpc::FS_OPEN if !self.files.contains_key(&name()) => return Err(Error::ITEM_NOT_FOUND),
            rpc::FS_OPEN | rpc::FS_CREATE | rpc::FS_OPENDIR => {
                if first.a == rpc::FS_CREATE {
                    self.files.insert(name(), Vec::new());
                }
                self.last_descriptor += 1;
                output.a = self.last_descriptor;
                self.descriptors.insert(output.a, (name(), 0));
            }
            rpc::FS_REMOVE => drop(self.files.remove(&name()).ok_or(Error::ITEM_NOT_FOUND)?),
            rpc::FS_CLOSE | rpc::FS_CLOSEDIR => {
                self.descriptors.remove(&first.b).ok_or(Error::GENERIC)?;
            }
            rpc::FS_READDIR => {
                let (_, listed) = self.descriptors.get_mut(&first.b).ok_or(Error::GENERIC)?;
                let name = self.files.keys().nth(*listed);
                let entry = name.ok_or(Error::ITEM_NOT_FOUND)?.clone() + "\0";
                *listed += 1;
                self.give(&entry.as_bytes()[..entry.len().min(length)], buffer);
            }
            rpc::FS_READ | rpc::FS_WRITE => {
                let (name, _) = self.descriptors.get(&first.b).ok_or(Error::GENERIC)?;
                let file = self.files.get_mut(name).ok_or(Error::GENERIC)?;
                let (start, end) = (first.c as usize, (first.c as usize).saturating_add(length));
                if first.a == rpc::FS_READ {
                    let bytes = file[start.min(file.len())..end.min(file.len())].to_vec();
                    self.give(&bytes, buffer);
                } else if end > self.disk_size.max(file.len()) {
                    return Err(Error::STORAGE_NO_SPACE);
                } else {
                    file.resize(file.len().max(end), 0);
                    file[start..end].copy_from_slice(given);
                }
            }
            _ => return Err(Error::NOT_SUPPORTED),
        }
        Ok(())
    }
}
