require 'sidekiq'
require 'sidekiq/api'

Sidekiq.options[:poll_interval_average] = 0.1

def record(name, value) = Sidekiq.redis { |redis| redis.rpush(name, value) }
def recorded(name) = Sidekiq.redis { |redis| redis.lrange(name, 0, -1) }.map(&:to_f)

class Square
  include Sidekiq::Worker
  def perform(n) = record('squares', n * n)
end

class Clock
  include Sidekiq::Worker
  def perform = record('times', Time.now.to_f)
end

class Broken
  include Sidekiq::Worker
  sidekiq_options retry: 1
  sidekiq_retry_in { 3600 }
  def perform = raise("attempt #{record('attempts', 1)}")
end

def wait_until(what)
  deadline = Time.now + 45
  until yield
    abort "gave up waiting until #{what}" if Time.now > deadline
    sleep 0.02
  end
end

return if Sidekiq.server?

Sidekiq::Client.push_bulk('class' => Square, 'args' => (0...500).map { |n| [n] })
wait_until('all are squared') { recorded('squares').sort == (0...500).map { |n| n * n } }

due = Time.now.to_f + 1
Clock.perform_at(due)
wait_until('the scheduled job has run') { recorded('times').any? }
abort 'the scheduled job ran early' if recorded('times').first < due

Broken.perform_async
wait_until('it awaits its retry') { Sidekiq::RetrySet.new.size == 1 }
Sidekiq::RetrySet.new.first.add_to_queue
wait_until('it is dead') { Sidekiq::DeadSet.new.map { |job| job['error_message'] } == ['attempt 2'] }

wait_until('the heartbeat has stored the counts') do
  stats = Sidekiq::Stats.new
  [stats.processed, stats.failed, stats.enqueued, stats.processes_size] == [503, 2, 0, 1]
end
puts 'done'
