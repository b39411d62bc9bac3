//! Who an image is for, which decides whether it has a shell and which TA keys it trusts.

use ravelin_signed_image::{Kind, NewPart, Unverified};

/// Who an image is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// `run`, unless it boots a card's own slots.
    Emulator,
    /// A board on the desk: `build` or `image` with the development key.
    Development,
    /// The same with `--key`. With `--production` too, it is a product.
    Device,
}

impl Purpose {
    fn name(self) -> &'static str {
        match self {
            Self::Emulator => "emulator",
            Self::Development => "development",
            Self::Device => "device",
        }
    }

    /// The part that records it in an image's manifest.
    pub(super) fn part(self) -> NewPart {
        NewPart::new(Kind::PURPOSE, self.name(), [])
    }

    /// What an image records. Only those of the boards that boot Linux record one, and those of the
    /// first release do not.
    pub fn of(image: &Unverified) -> Option<Self> {
        let part = image.parts().find(|part| part.kind() == Kind::PURPOSE)?;
        let all = [Self::Emulator, Self::Development, Self::Device];
        all.into_iter().find(|it| it.name() == part.name())
    }
}
