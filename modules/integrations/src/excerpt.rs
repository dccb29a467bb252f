/// Makes what a file or another server has said fit for one line of a report. It may hold anything, at any length.
pub(crate) fn excerpt(text: &str) -> String {
    text.chars().take(2_000).map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
}
