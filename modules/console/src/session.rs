//! A session is a staff key and an expiry, encrypted in a cookie. So no process stores anything, and
//! a key that is withdrawn takes its sessions with it.

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use aws_lc_rs::hmac;
use axum::http::{HeaderMap, HeaderValue, header};
use banyan_platform::{Error, Result, Time};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use secrecy::{ExposeSecret, SecretString};

const COOKIE: &str = "banyan_console=";
const LIFETIME_SECONDS: i64 = 12 * 3600;

pub(crate) struct Sessions(RandomizedNonceKey);

impl Sessions {
    pub(crate) fn new(secret: &SecretString) -> Self {
        let secret = hmac::Key::new(hmac::HMAC_SHA256, secret.expose_secret().as_bytes());
        let key = hmac::sign(&secret, b"console sessions");
        Self(RandomizedNonceKey::new(&AES_256_GCM, key.as_ref()).expect("both have 256 bits"))
    }

    /// The `Set-Cookie` that begins a session.
    pub(crate) fn begin(&self, key: &HeaderValue, request: &HeaderMap, now: Time) -> Result<String> {
        let mut sealed = [&(now.timestamp() + LIFETIME_SECONDS).to_be_bytes(), key.as_bytes()].concat();
        let nonce = self.0.seal_in_place_append_tag(Aad::empty(), &mut sealed).map_err(Error::fault)?;
        let value = BASE64_URL_SAFE_NO_PAD.encode([nonce.as_ref().as_slice(), &sealed].concat());
        Ok(set_cookie(&value, LIFETIME_SECONDS, request))
    }

    /// The `Set-Cookie` that ends one.
    pub(crate) fn end(request: &HeaderMap) -> String {
        set_cookie("", 0, request)
    }

    pub(crate) fn key_in(&self, request: &HeaderMap, now: Time) -> Option<HeaderValue> {
        let lines = request.get_all(header::COOKIE).iter().map(HeaderValue::as_bytes);
        let cookies = lines.flat_map(|line| line.split(|byte| *byte == b';'));
        cookies.filter_map(|it| it.trim_ascii().strip_prefix(COOKIE.as_bytes())).find_map(|value| self.open(value, now))
    }

    fn open(&self, value: &[u8], now: Time) -> Option<HeaderValue> {
        let mut bytes = BASE64_URL_SAFE_NO_PAD.decode(value).ok()?;
        let (nonce, sealed) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
        let plain = self.0.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), sealed).ok()?;
        let (expiry, key) = plain.split_first_chunk()?;
        HeaderValue::from_bytes(key).ok().filter(|_| now.timestamp() < i64::from_be_bytes(*expiry))
    }
}

/// TLS ends before Banyan, so only the browser knows whether there is any.
fn set_cookie(value: &str, seconds: i64, request: &HeaderMap) -> String {
    let has_tls = request.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    let secure = if has_tls { "; Secure" } else { "" };
    format!("{COOKIE}{value}; Path=/console; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}")
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_session_opens_only_whole_in_time_and_under_its_secret() {
        let (sessions, key) = (Sessions::new(&"secret".into()), HeaderValue::from_static("Bearer key"));
        let set = sessions.begin(&key, &HeaderMap::new(), Time::UNIX_EPOCH).unwrap();
        let cookie = set.split_once(';').unwrap().0;
        let open = |sessions: &Sessions, cookie: &str, hours: u64| {
            let request = HeaderMap::from_iter([(header::COOKIE, format!("other=1; {cookie}").parse().unwrap())]);
            sessions.key_in(&request, Time::UNIX_EPOCH + Duration::from_secs(hours * 3600))
        };
        assert_eq!(open(&Sessions::new(&"secret".into()), cookie, 11), Some(key));
        assert_eq!(open(&sessions, cookie, 12), None);
        assert_eq!(open(&Sessions::new(&"another".into()), cookie, 0), None);
        (0..cookie.len()).for_each(|length| assert_eq!(open(&sessions, &cookie[..length], 0), None));
    }
}
