//! Keeps the passwords of store URLs out of what is printed.

/// A store's URL with no user, no password, and no parameter but its prefix.
pub fn without_password(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return "…".into() };
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    if query.contains('@') {
        // A password was not percent-encoded, and may lie on either side of the question mark.
        return format!("{scheme}://…");
    }
    let is_folder = scheme.eq_ignore_ascii_case("file");
    let place = place.rsplit_once('@').filter(|_| !is_folder).map_or(place, |(_, host)| host);
    match query.split('&').find(|parameter| parameter.starts_with("prefix=")) {
        Some(prefix) => format!("{scheme}://{place}?{prefix}"),
        None => format!("{scheme}://{place}"),
    }
}

/// Takes the passwords of the command line out of a message. A URL that is typed in the wrong
/// place is quoted back as an unknown argument, file or name.
pub fn scrub(message: &str) -> String {
    let mut message = message.to_owned();
    for argument in std::env::args_os() {
        let argument = argument.to_string_lossy();
        let Some((_, rest)) = argument.split_once("://") else { continue };
        if let Some((login, _)) = rest.rsplit_once('@') {
            message = message.replace(&format!("://{login}"), "://…");
        }
        for parameter in rest.split(['?', '&']).skip(1) {
            if let Some((key, _)) =
                parameter.split_once('=').filter(|(key, _)| key.contains("pass"))
            {
                message = message.replace(parameter, &format!("{key}=…"));
            }
        }
    }
    message
}
