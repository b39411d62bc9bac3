//! An update as it arrives, from a file or a pipe: the signed image, and then any root.
//!
//! Only its start is kept in memory, as far as the parts that are read before it is installed.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek};
use std::os::fd::AsFd;

use ravelin_signed_image::{MAX_HEAD_SIZE, Part};

use crate::failure::{Code, Failure};

pub struct Stream {
    input: File,
    /// Unknown for a pipe.
    length: Option<u64>,
    start: Vec<u8>,
    /// How much of `start` has been handed on by [`Self::fill`].
    used: usize,
}

pub fn damaged(problem: &str) -> Failure {
    Failure::new(Code::Failed, format!("{problem}; copy it again"))
}

fn unreadable(error: io::Error) -> Failure {
    match error.kind() {
        ErrorKind::UnexpectedEof => damaged("it is cut short"),
        _ => Failure::new(Code::Failed, error.to_string()),
    }
}

impl Stream {
    /// `-` is the standard input.
    pub fn open(name: &OsStr) -> Result<Self, Failure> {
        let open = || {
            let mut input = match name == "-" {
                true => io::stdin().as_fd().try_clone_to_owned()?.into(),
                false => File::open(name)?,
            };
            let (metadata, mut start) = (input.metadata()?, Vec::new());
            let length = match metadata.is_file() {
                true => Some(metadata.len().saturating_sub(input.stream_position()?)),
                false => None,
            };
            (&input)
                .take(MAX_HEAD_SIZE as u64)
                .read_to_end(&mut start)?;
            let used = 0;
            Ok(Self {
                input,
                length,
                start,
                used,
            })
        };
        open().map_err(unreadable)
    }

    /// Its size, if it is a file.
    pub fn length(&self) -> Option<u64> {
        self.length
    }

    /// As much as a manifest can take.
    pub fn head(&self) -> Vec<u8> {
        self.start[..self.start.len().min(MAX_HEAD_SIZE)].to_vec()
    }

    /// A part's bytes, if they match its manifest. Call it before [`Self::fill`], and only once the
    /// image is known to fit a slot.
    pub fn part(&mut self, part: Part) -> Result<Vec<u8>, Failure> {
        let lacking = part.range().end.saturating_sub(self.start.len());
        let read = (&self.input)
            .take(lacking as u64)
            .read_to_end(&mut self.start);
        read.map_err(unreadable)?;
        let bytes = self.start.get(part.range());
        let bytes = bytes.ok_or_else(|| damaged("it is cut short"))?;
        part.verify(bytes).or(Err(damaged("it is damaged")))?;
        Ok(bytes.to_vec())
    }

    /// Reads the next bytes, counting from its first.
    pub fn fill(&mut self, buffer: &mut [u8]) -> Result<(), Failure> {
        let kept = &self.start[self.used..];
        kept.chain(&self.input)
            .read_exact(buffer)
            .map_err(unreadable)?;
        self.used += kept.len().min(buffer.len());
        Ok(())
    }

    /// Fails unless all of it has been read.
    pub fn finish(mut self) -> Result<(), Failure> {
        match self.input.read(&mut [0]).map_err(unreadable)? {
            0 if self.used == self.start.len() => Ok(()),
            _ => Err(damaged("it has bytes after its end")),
        }
    }
}
