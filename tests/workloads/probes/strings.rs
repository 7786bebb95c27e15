// Passes strings that end in the middle of their memory, which goes on with a secret.
#[inline(never)]
fn greet(before: i32, name: &str, after: i64) -> &str {
    println!("{}", before as i64 + after + name.chars().count() as i64);
    &name[..name.len() / 2]
}

fn main() {
    let whole = "worldsSECRET".repeat(1000);
    let one = std::env::args().count();

    println!("{}", greet(one as i32, &whole[..5 + one], -(one as i64)));
    println!("{}", greet(3, &whole[..one - 1], 4));
}
