pub fn discover(_: &mut crate::runtime::Discovery) {}
