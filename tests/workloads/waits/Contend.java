// Threads that contend for a monitor and for a ReentrantLock, beside a pool that has no work.
// It prints how long they waited for each, in nanoseconds.
import java.util.concurrent.*;
import java.util.concurrent.locks.ReentrantLock;

public class Contend {
	static final Object monitor = new Object();
	static final ReentrantLock lock = new ReentrantLock(true);
	static long forMonitor, forLock;

	static void nap() {
		try { Thread.sleep(20); } catch (InterruptedException e) { }
	}

	static void useMonitor() {
		long start = System.nanoTime();
		synchronized (monitor) { forMonitor += System.nanoTime() - start; nap(); }
	}

	static void useLock() {
		long start = System.nanoTime();
		lock.lock();
		forLock += System.nanoTime() - start;
		nap();
		lock.unlock();
	}

	public static void main(String[] arguments) throws Exception {
		ExecutorService pool = Executors.newFixedThreadPool(8);
		Thread[] threads = new Thread[8];

		for (int i = 0; i < 8; i++) {
			Runnable use = i < 4 ? Contend::useMonitor : Contend::useLock;
			threads[i] = new Thread(() -> { for (int n = 0; n < 20; n++) use.run(); });
			threads[i].start();
		}
		for (int i = 0; i < 30; i++) { pool.submit(() -> { }).get(); nap(); }
		for (Thread thread : threads) thread.join();
		pool.shutdown();
		System.out.println(forMonitor + " " + forLock);
	}
}
