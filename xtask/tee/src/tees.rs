//! board.toml's `[[tee]]` tables, and the parts of a signed image that they become.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use ravelin_abi::Text;
use ravelin_abi::tee::{Header, MAX_TEES, MAX_THREADS, payload};
use ravelin_tool_config::{Size, Source, Spanned};
use ravelin_tool_firmware::{AARCH64, Firmware};
use ravelin_tool_host::{files, workspace};
use serde::Deserialize;
use zerocopy::IntoBytes;

use crate::trustzone;

/// The package with the usual linker script.
const RUNTIME: &str = "ravelin-tee-payload";
/// A crate's own linker script, which takes that one's place.
const LINKER_SCRIPT: &str = "tee.ld";
const PAGE: u64 = 4096;
const DEFAULT_MEMORY: u64 = 1 << 20;
const LARGEST_MEMORY: u64 = Header::LARGEST_MEMORY;
const DEFAULT_THREADS: u32 = 8;

/// One `[[tee]]` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Table {
    name: Spanned<String>,
    #[serde(rename = "crate")]
    own_crate: Option<Spanned<PathBuf>>,
    package: Option<String>,
    bin: Option<String>,
    example: Option<String>,
    trustzone: Option<Spanned<PathBuf>>,
    image: Option<Spanned<PathBuf>>,
    memory: Option<Spanned<Size>>,
    threads: Option<Spanned<u32>>,
    #[serde(default)]
    optee: bool,
}

/// A checked table.
#[derive(Clone)]
pub struct Tee {
    /// What the hypervisor is told of it.
    pub header: Header,
    code: Code,
    example: Option<String>,
}

#[derive(Clone)]
enum Code {
    Crate(PathBuf, Option<String>),
    Package(String, Option<String>),
    Image(PathBuf),
    /// OP-TEE's own binary, or Debian's.
    TrustZone(Option<PathBuf>),
}

/// A TEE, ready for an image.
pub struct Built {
    /// Its name.
    pub name: String,
    /// Its header and its binary.
    pub part: Vec<u8>,
    /// All the memory that it takes from the guest, in whole 2 MiB blocks.
    pub reserved: u64,
    /// Whether it gets the calls of Linux's `optee` driver.
    pub speaks_optee: bool,
}

/// Checks the tables, alone and together.
pub fn check(tables: &[Table], source: &Source) -> Result<Vec<Tee>> {
    for (index, table) in tables.iter().enumerate() {
        let earlier = || tables[..index].iter();
        let problem = if index == MAX_TEES {
            format!("an image holds at most {MAX_TEES} TEEs")
        } else if earlier().any(|other| {
            other
                .name
                .get_ref()
                .eq_ignore_ascii_case(table.name.get_ref())
        }) {
            "another TEE has this name".to_owned()
        } else if table.is_optee() && earlier().any(Table::is_optee) {
            "only one TEE can have `optee = true` or `trustzone`".to_owned()
        } else {
            continue;
        };
        return Err(source.error(table.name.span(), problem));
    }
    tables.iter().map(|table| table.check(source)).collect()
}

impl Table {
    fn is_optee(&self) -> bool {
        self.optee || self.trustzone.is_some()
    }

    fn check(&self, source: &Source) -> Result<Tee> {
        let name = self.name.get_ref();
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
        if !(1..=15).contains(&name.len()) || !name.chars().all(is_plain) {
            return Err(source.error(
                self.name.span(),
                "a name is 1 to 15 letters, digits, `-` or `_`",
            ));
        }
        let memory_size = match &self.memory {
            None => DEFAULT_MEMORY,
            Some(size) => match *size.get_ref() {
                Size(bytes @ PAGE..=LARGEST_MEMORY) if bytes.is_multiple_of(PAGE) => bytes,
                _ => {
                    return Err(
                        source.error(size.span(), "memory is a multiple of 4 KiB, up to 512 MiB")
                    );
                }
            },
        };
        // OP-TEE's fast calls keep one thread to themselves.
        let allowed = 1 + u32::from(self.optee)..=MAX_THREADS as u32;
        if let Some(threads) = self
            .threads
            .as_ref()
            .filter(|it| !allowed.contains(it.get_ref()))
        {
            let message = format!(
                "this TEE can have {} to {} threads",
                allowed.start(),
                allowed.end()
            );
            return Err(source.error(threads.span(), message));
        }
        let header = Header {
            magic: Header::MAGIC,
            name: Text::new(name),
            base: payload::BASE,
            memory_size,
            threads: self
                .threads
                .as_ref()
                .map_or(DEFAULT_THREADS, |it| *it.get_ref()),
            flags: if self.optee { Header::OPTEE } else { 0 },
        };
        if let Some(binary) = &self.trustzone {
            let others = [
                self.memory.is_some(),
                self.threads.is_some(),
                self.own_crate.is_some(),
                self.package.is_some(),
                self.image.is_some(),
            ];
            if others.contains(&true) {
                return Err(source.error(
                    binary.span(),
                    "OP-TEE's binary fixes its memory and threads: give only `name`",
                ));
            }
            let own = Some(binary.get_ref())
                .filter(|path| !path.as_os_str().eq_ignore_ascii_case("debian"));
            let code = Code::TrustZone(own.map(|path| source.resolve(path)));
            return Ok(Tee {
                header: trustzone::header(header),
                code,
                example: None,
            });
        }
        let code = match (&self.own_crate, &self.package, &self.image) {
            (Some(path), None, None) => Code::Crate(source.manifest(path)?, self.bin.clone()),
            (None, Some(package), None) => Code::Package(package.clone(), self.bin.clone()),
            (None, None, Some(path)) if source.resolve(path.get_ref()).is_file() => {
                Code::Image(source.resolve(path.get_ref()))
            }
            (None, None, Some(path)) => {
                return Err(source.error(path.span(), "there is no such file"));
            }
            _ => {
                return Err(source.error(
                    self.name.span(),
                    "give a TEE one of `crate`, `package` and `image`",
                ));
            }
        };
        Ok(Tee {
            header,
            code,
            example: self.example.clone(),
        })
    }
}

impl Tee {
    /// Compiles it, if it is not already a binary, leaving its ELF file in `out`.
    pub fn build(&self, out: &Path) -> Result<Built> {
        let (firmware, directory, bin) = match &self.code {
            Code::Image(path) => {
                return pack(&self.header, &files::read_at_most(path, LARGEST_MEMORY)?, 0);
            }
            Code::TrustZone(path) => {
                return pack(&self.header, &trustzone::binary(path.as_deref())?, 0);
            }
            Code::Crate(manifest, bin) => (
                Firmware::from_manifest(manifest, AARCH64),
                manifest.with_file_name(""),
                bin,
            ),
            Code::Package(name, bin) => (
                Firmware::new(name, AARCH64).feature("firmware"),
                workspace::package_dir(name)?,
                bin,
            ),
        };
        let firmware = bin.iter().fold(firmware, |firmware, bin| firmware.bin(bin));
        let firmware = self
            .example
            .iter()
            .fold(firmware, |firmware, name| firmware.example(name));
        let script = match directory.join(LINKER_SCRIPT) {
            own if own.is_file() => own,
            _ => workspace::package_dir(RUNTIME)?.join(LINKER_SCRIPT),
        };
        let elf = firmware
            .linker_script(script)
            .build(out.join(format!("tee-{}.elf", self.header.name.as_str())))?;
        let stacks = u64::from(self.header.threads) * payload::STACK_SIZE;
        let needed = elf
            .symbol("__end")
            .map_or(0, |end| end.saturating_sub(payload::BASE) + stacks);
        pack(&self.header, &elf.to_binary()?.1, needed)
    }
}

/// Makes the part from a raw binary that needs at least this much memory.
pub fn pack(header: &Header, binary: &[u8], needed: u64) -> Result<Built> {
    let (name, memory) = (header.name.as_str().to_owned(), header.memory_size);
    let needed = needed.max(binary.len() as u64).next_multiple_of(PAGE);
    ensure!(
        !binary.is_empty() && !binary.starts_with(b"\x7fELF"),
        "the TEE {name} is empty or an ELF file: give it a raw binary, as `objcopy -O binary` makes"
    );
    ensure!(
        needed <= memory,
        "the TEE {name} needs {}: raise its `memory` in board.toml",
        Size(needed)
    );
    let mut part = header.as_bytes().to_vec();
    part.resize(Header::SIZE, 0);
    part.extend_from_slice(binary);
    let reserved = header.reserved_size(part.len() as u64);
    Ok(Built {
        name,
        part,
        reserved,
        speaks_optee: header.flags & Header::OPTEE != 0,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Deserialize)]
    struct File {
        tee: Vec<Table>,
    }

    fn refusal(tables: &[&str]) -> String {
        let text: String = tables
            .iter()
            .map(|table| format!("[[tee]]\npackage = 'p'\n{table}\n"))
            .collect();
        let source = Source::new("board.toml", text.as_bytes()).unwrap();
        check(&source.parse::<File>().unwrap().tee, &source)
            .err()
            .expect("it was accepted")
            .to_string()
    }

    #[test]
    fn wrong_tables_are_refused_with_the_fix() {
        assert!(refusal(&["name = 'a b'"]).contains("letters, digits"));
        assert!(refusal(&["name = 'a'", "name = 'A'"]).contains("another TEE has this name"));
        assert!(
            refusal(&["name = 'a'\noptee = true", "name = 'b'\noptee = true"]).contains("only one")
        );
        assert!(refusal(&["name = 'a'\noptee = true\nthreads = 1"]).contains("2 to 32 threads"));
        assert!(refusal(&["name = 'a'\nmemory = 100"]).contains("multiple of 4 KiB"));
        assert!(refusal(&["name = 'a'\nimage = 'x'"]).contains("one of `crate`"));
    }
}
