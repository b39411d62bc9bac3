//! board.toml's `[display]`: the frame buffer that the image asks its loader for.

use anyhow::Result;
use ravelin_abi::display::Request;
use ravelin_loader::FrameBuffer;
use ravelin_rpi3_common::settings::Settings;
use ravelin_signed_image::{Kind, NewPart};
use ravelin_tool_config::{Source, Spanned};
use serde::Deserialize;
use zerocopy::IntoBytes;

use super::config::OnByDefault;

/// The hypervisor's page of settings ends with the loader's scratch memory.
const SCRATCH_OFFSET: u64 = 4096 - Request::SCRATCH_SIZE;
const _: () = assert!(size_of::<Settings>() as u64 <= SCRATCH_OFFSET);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Display {
    enabled: OnByDefault,
    size: Option<Spanned<Vec<u32>>>,
}

impl Display {
    pub fn check(&self, source: &Source) -> Result<Option<Request>> {
        let (mut request, sides) = (Request::default(), FrameBuffer::SIDES);
        if let Some(size) = &self.size {
            match size.get_ref()[..] {
                [width, height] if sides.contains(&width) && sides.contains(&height) => {
                    (request.width, request.height) = (width.into(), height.into());
                }
                _ => {
                    let (least, most) = sides.into_inner();
                    let message = format!("write [WIDTH, HEIGHT], each from {least} to {most}");
                    return Err(source.error(size.span(), message));
                }
            }
        }
        Ok(self.enabled.0.then_some(request))
    }
}

/// The image's part, for a hypervisor whose page of settings is at this address.
pub fn part(request: Request, settings: u64) -> NewPart {
    NewPart::new(Kind::DISPLAY, "", request.as_bytes())
        .load_at(settings + SCRATCH_OFFSET)
        .memory_size(Request::SCRATCH_SIZE)
}

/// `line` with the screen as one more console. The last one named stays `/dev/console`, so a line
/// that names none, and leaves the choice to the kernel, is not changed.
pub fn with_console(line: String) -> String {
    let words = line.split_whitespace().take_while(|&word| word != "--");
    let consoles = Vec::from_iter(words.filter_map(|word| word.strip_prefix("console=")));
    let is_screen = |name: &&str| {
        name.strip_prefix("tty")
            .is_some_and(|it| it.parse::<u8>().is_ok())
    };
    if consoles.is_empty() || consoles.iter().any(is_screen) {
        return line;
    }
    format!("console=tty0 {line}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn screen_is_added_once_and_never_becomes_dev_console() {
        let line = "quiet console=ttyS1,115200";
        assert_eq!(with_console(line.into()), format!("console=tty0 {line}"));
        for kept in ["", "quiet -- console=ttyS1", "console=ttyS0 console=tty1"] {
            assert_eq!(with_console(kept.into()), kept);
        }
    }
}
