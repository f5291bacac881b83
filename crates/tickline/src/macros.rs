/// Begins a [`Range`](crate::Range) whose site is looked up only once.
///
/// ```
/// # let (i, path) = (1, "a.bin");
/// const IO: tickline::Domain = tickline::Domain::new("io");
/// let _solve = tickline::range!("solve");
/// let _step = tickline::range!("step {i}");
/// let _read = tickline::range!(domain: IO, "read {}", path; bytes = 4096, cached = false);
/// ```
///
/// The template is the name, so every `step {i}` shares a row and a colour. The formatted text becomes the
/// argument `label`, and typed arguments follow a semicolon. None of them is evaluated unless it is recorded.
#[macro_export]
macro_rules! range {
    ($($input:tt)*) => { $crate::__event!(range, $($input)*) };
}

/// Starts an [`AsyncRange`](crate::AsyncRange). It takes what [`range!`] takes.
#[macro_export]
macro_rules! async_range {
    ($($input:tt)*) => { $crate::__event!(async_range, $($input)*) };
}

/// Records an instant. It takes what [`range!`] takes.
#[macro_export]
macro_rules! mark {
    ($($input:tt)*) => { $crate::__event!(mark, $($input)*) };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __event {
    ($event:ident, domain: $domain:expr, $template:literal $(, $format:expr)* $(,)?
        $(; $($key:ident = $value:expr),* $(,)?)?) => {
        $crate::internal::$event(
            $domain,
            match $crate::internal::listener() {
                ::core::option::Option::Some(listener) => {
                    static SITE: $crate::internal::CallSite =
                        $crate::internal::CallSite::new($domain, $template, ::core::file!(), ::core::line!());
                    listener.$event(
                        SITE.site(),
                        $crate::internal::label($template, ::core::format_args!($template $(, $format)*)),
                        &[$($((::core::stringify!($key), $crate::Value::from($value))),*)?],
                    )
                }
                ::core::option::Option::None => ::core::default::Default::default(),
            },
        )
    };
    ($event:ident, $template:literal $($rest:tt)*) => {
        $crate::__event!($event, domain: $crate::Domain::DEFAULT, $template $($rest)*)
    };
}
