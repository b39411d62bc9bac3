//! The SD guard, against models of the card and its controllers.

mod borrow;
mod other_paths;
mod registers;
mod replay;
mod sdhost;
