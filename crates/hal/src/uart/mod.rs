//! Polled UART drivers. They keep the baud rate that the boot firmware set, and never wait.

mod cadence;
mod mini;
mod pl011;

pub use cadence::Cadence;
pub use mini::MiniUart;
pub use pl011::Pl011;

/// A UART's transmitter.
pub trait Transmit {
    /// Queues `byte`, or returns false if the FIFO is full.
    fn try_put(&mut self, byte: u8) -> bool;
}

/// A UART's receiver.
pub trait Receive {
    /// Turns the UART on in both directions, and makes it interrupt for each byte received.
    fn enable_receive_interrupt(&mut self);

    /// Clears the UART's interrupts, then takes the oldest byte received, if there is one.
    fn try_get(&mut self) -> Option<u8>;
}

#[cfg(test)]
mod tests;
