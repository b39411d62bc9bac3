//! PEM, as users' files hold it.

/// The contents of the first block. OpenSSL allows other text around it, and editors add spaces.
pub fn first_pem(file: &[u8]) -> Option<Vec<u8>> {
    let text = String::from_utf8_lossy(file);
    let mut pem = String::new();
    for line in text[text.find("-----BEGIN ")?..].lines().map(str::trim) {
        pem.extend([line, "\n"]);
        if line.starts_with("-----END ") {
            break;
        }
    }
    Some(der::pem::decode_vec(pem.as_bytes()).ok()?.1)
}
