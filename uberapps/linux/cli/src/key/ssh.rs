//! The SSH agent protocol (draft-miller-ssh-agent), for one `ecdsa-sha2-nistp256` key (RFC 5656).

use std::io::{self, Read, Write};

use base64ct::{Base64, Encoding};
use ravelin_utpm::pkcs11::Point;
use ravelin_utpm::{Digest, sha256};

use super::keyring::Signature;

const ALGORITHM: &str = "ecdsa-sha2-nistp256";
const COMMENT: &str = "ravelin";
/// OpenSSH's own limit.
const LARGEST_MESSAGE: u32 = 256 << 10;

const FAILURE: u8 = 5;
const REQUEST_IDENTITIES: u8 = 11;
const IDENTITIES_ANSWER: u8 = 12;
const SIGN_REQUEST: u8 = 13;
const SIGN_RESPONSE: u8 = 14;

/// Each of these, after its length.
fn strings(items: &[&[u8]]) -> Vec<u8> {
    let string = |item: &&[u8]| [&(item.len() as u32).to_be_bytes(), *item].concat();
    items.iter().flat_map(string).collect()
}

fn split_string(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_be_bytes(*length) as usize)
}

/// The contents of an `mpint`, which is signed and has no needless zeros.
fn mpint(number: [u8; 32]) -> Vec<u8> {
    let mut bytes = Vec::from_iter(number.into_iter().skip_while(|&byte| byte == 0));
    if bytes.first().is_some_and(|byte| byte & 0x80 != 0) {
        bytes.insert(0, 0);
    }
    bytes
}

fn blob(point: &Point) -> Vec<u8> {
    strings(&[ALGORITHM.as_bytes(), b"nistp256", point])
}

/// The key, as in a `.pub` file.
pub fn public_line(point: &Point) -> String {
    format!(
        "{ALGORITHM} {} {COMMENT}\n",
        Base64::encode_string(&blob(point))
    )
}

/// Answers one client until it leaves, or sends a message that is too long.
pub fn serve(
    mut client: impl Read + Write,
    point: &Point,
    sign: impl Fn(&Digest) -> Option<Signature>,
) -> io::Result<()> {
    loop {
        let mut length = [0; 4];
        client.read_exact(&mut length)?;
        let (length, mut request) = (u32::from_be_bytes(length), Vec::new());
        if length > LARGEST_MESSAGE {
            return Err(io::ErrorKind::InvalidData.into());
        }
        if (&mut client)
            .take(length.into())
            .read_to_end(&mut request)?
            < length as usize
        {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let answer = answer(&request, &blob(point), &sign).unwrap_or(vec![FAILURE]);
        client.write_all(&strings(&[&answer]))?;
    }
}

fn answer(
    request: &[u8],
    key: &[u8],
    sign: impl Fn(&Digest) -> Option<Signature>,
) -> Option<Vec<u8>> {
    match request {
        [REQUEST_IDENTITIES] => {
            let identity = strings(&[key, COMMENT.as_bytes()]);
            Some([&[IDENTITIES_ANSWER][..], &1_u32.to_be_bytes(), &identity].concat())
        }
        [SIGN_REQUEST, rest @ ..] => {
            let (_, rest) = split_string(rest).filter(|(named, _)| *named == key)?;
            // The flags are for RSA.
            let (data, _) = split_string(rest).filter(|(_, flags)| flags.len() == 4)?;
            let [r, s] = sign(&sha256(&[data]))?.map(mpint);
            let signature = strings(&[ALGORITHM.as_bytes(), &strings(&[&r, &s])]);
            Some([vec![SIGN_RESPONSE], strings(&[&signature])].concat())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use std::net::Shutdown;
    use std::os::unix::net::UnixStream;

    use super::*;

    const POINT: Point = [4; 65];

    fn sign_request(key: &Point) -> Vec<u8> {
        [
            vec![SIGN_REQUEST],
            strings(&[&blob(key), b"data"]),
            vec![0; 4],
        ]
        .concat()
    }

    fn exchange(sent: &[u8]) -> Vec<u8> {
        let (mut client, agent) = UnixStream::pair().unwrap();
        client.write_all(sent).unwrap();
        client.shutdown(Shutdown::Write).unwrap();
        let _ = serve(&agent, &POINT, |_| Some([[0x80; 32], [1; 32]]));
        agent.shutdown(Shutdown::Write).unwrap();
        let mut received = Vec::new();
        client.read_to_end(&mut received).unwrap();
        received
    }

    #[test]
    fn only_a_whole_request_for_our_key_is_signed() {
        let (request, failure) = (sign_request(&POINT), strings(&[&[FAILURE]]));
        let signed = exchange(&strings(&[&request]));
        assert_eq!(signed[4], SIGN_RESPONSE);
        for length in 0..request.len() {
            let both = exchange(&strings(&[&request[..length], &request]));
            assert_eq!(both, [&failure[..], &signed].concat(), "{length}");
        }
        assert_eq!(exchange(&strings(&[&sign_request(&[5; 65])])), failure);
    }

    #[test]
    fn message_that_is_too_long_or_cut_short_ends_the_connection() {
        let request = strings(&[&[REQUEST_IDENTITIES]]);
        assert_eq!(exchange(&request)[4], IDENTITIES_ANSWER);
        assert_eq!(exchange(&[&[0xff; 4], &request[..]].concat()), b"");
        assert_eq!(exchange(&[0, 0, 0, 2, REQUEST_IDENTITIES]), b"");
    }

    #[test]
    fn numbers_are_minimal_and_positive() {
        let ending = |last: [u8; 2]| mpint([&[0; 30][..], &last].concat().try_into().unwrap());
        assert_eq!(ending([0, 0x7f]), [0x7f]);
        assert_eq!(ending([0, 0x80]), [0, 0x80]);
        assert_eq!(ending([1, 0]), [1, 0]);
    }
}
