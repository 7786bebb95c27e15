// Ten calls, of which the odd ones panic.
mod store {
    #[inline(never)]
    pub fn fetch(key: i32, label: &str, limit: u64) -> i64 {
        if key % 2 == 1 {
            std::panic::resume_unwind(Box::new(key));
        }
        key as i64 + label.len() as i64 + limit as i64
    }
}

fn main() {
    let caught = (0..10)
        .filter(|key| std::panic::catch_unwind(|| store::fetch(*key, "abc", 100)).is_err())
        .count();
    println!("caught {}", caught);
}
