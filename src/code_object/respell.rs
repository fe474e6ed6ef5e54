pub fn as_llvm(text: &str) -> String {
    text.into()
}
