# Loaded into every ruby process. It has the outermost RSpec run record each example.
# A fault of its own only ends the record, and what RSpec prints is then read instead.
module CodeRunnerRSpec
  class Listener
    def initialize(folder)
      @folder, @events = folder, []
      @root, @top = Dir.pwd, ENV.fetch("CODE_RUNNER_TOP", Dir.pwd) + "/"
      @marker = File.join(folder, "unfinished.rspec.#{$$}")
      variables = ENV.to_h.reject { |name, _| %w[_ OLDPWD SHLVL].include?(name) }.sort
      checksum = [Dir.pwd, variables].inspect.each_byte.inject(0) { |sum, byte| (sum * 257 + byte) % 0xffffffffffc5 }
      @call = [checksum, $0, ARGV.join(" ")].join("\n")
      File.write(@marker, "")
    end

    def start(notification)
      @expected = notification.count
    end

    def example_finished(notification)
      harmless do
        example = notification.example
        # An example with no description is named after its last matcher, which differs once it passes.
        title = example.metadata[:description_args].first || "(no description)"
        groups = example.example_group.parent_groups.reverse.map(&:description)
        status = { passed: "pass", failed: "fail" }.fetch(example.execution_result.status, "skip")
        status = "retried" if status == "pass" && example.metadata[:retry_attempts].to_i > 0
        status = "skip" if RSpec.configuration.dry_run?
        status = "unended" if $!.is_a?(SystemExit)
        @events << [status, [path(example.metadata[:rerun_file_path]), *groups, title].join(" > ")]
      end
    end

    # RSpec prints its summary even when an example has called exit.
    def dump_summary(summary)
      harmless do
        cut_short = $!.is_a?(SystemExit) || @events.size < @expected.to_i && summary.failure_count == 0
        @events << ["unbuilt", "an error outside the examples"] if summary.errors_outside_of_examples_count > 0
        stem = File.join(@folder, "rspec.#{Dir.entries(@folder).grep(/\Arspec\./).size}.#{$$}")
        next if @failed

        File.write("#{stem}.call", @call)
        File.write("#{stem}.events", @events.map { |status, name| "[\"#{status}\",\"#{escape(name)}\"]\n" }.join)
        File.delete(@marker) unless cut_short
      end
    end

    private

    # A file has the same name whichever folder RSpec was started in.
    def path(file)
      whole = File.expand_path(file, @root)
      whole.start_with?(@top) ? whole[@top.size..-1] : file.sub(%r{\A\./}, "")
    end

    # Loading json here would choose its version before Bundler can.
    def escape(text)
      text.dup.force_encoding("UTF-8").scrub.gsub(/["\\\x00-\x1f]/) { |character| format("\\u%04x", character.ord) }
    end

    def harmless
      yield
    rescue StandardError
      @failed = true
      File.delete(@marker) rescue nil
    end
  end

  # The reporter is made once the project has chosen its formatters.
  def self.watch
    listener = nil
    trace = TracePoint.new(:end) do |point|
      begin
        next unless point.path.end_with?("rspec/core/reporter.rb") && defined?(RSpec::Core::Reporter) && point.self.equal?(RSpec::Core::Reporter)

        trace.disable
        point.self.prepend(Module.new do
          define_method(:initialize) do |*arguments|
            super(*arguments)
            listener ||= (Listener.new(ENV.delete("CODE_RUNNER_RECORD")) rescue nil)
            register_listener(listener, :start, :example_finished, :dump_summary) if listener
          end
        end)
      rescue StandardError
        nil
      end
    end
    trace.enable
  end
end

CodeRunnerRSpec.watch if ENV["CODE_RUNNER_RECORD"]
