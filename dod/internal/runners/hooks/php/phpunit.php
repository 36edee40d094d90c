<?php
// Runs before every PHP script. It has the outermost PHPUnit write a JUnit report, or copies the project's own.
call_user_func(function () {
    $folder = getenv('CODE_RUNNER_RECORD');
    $words = isset($_SERVER['argv']) ? $_SERVER['argv'] : [''];
    $line = implode(' ', array_slice($words, 1));
    if (!$folder || !is_writable($folder) || !preg_match('/^(simple-)?phpunit(-[\d.]+)?(\.phar)?$/', basename($words[0]))
        || preg_match('/(^| )(-h|--(help|version|list-|generate-|migrate-|check-|atleast-|warm-|no-logging))/', $line)) {
        return;
    }
    putenv('CODE_RUNNER_RECORD');
    $variables = array_diff_key(getenv(), ['_' => 0, 'OLDPWD' => 0, 'SHLVL' => 0]);
    ksort($variables);
    $stem = "$folder/phpunit." . count(preg_grep('/^phpunit\./', scandir($folder))) . '.' . getmypid();
    file_put_contents("$stem.call", md5(serialize([getcwd(), $variables])) . "\n" . PHP_BINARY . "\n$line");

    $given = function ($option) use ($line) {
        return preg_match("/(?:^| )(?:$option)[ =](\S+)/", $line, $match) ? $match[1] : null;
    };
    $report = $given('--log-junit');
    $configs = array_filter([$given('-c|--configuration'), 'phpunit.xml', 'phpunit.dist.xml', 'phpunit.xml.dist'], function ($name) {
        return $name && is_file($name);
    });
    $config = reset($configs);
    $settings = $config ? preg_replace('/<!--.*?-->/s', '', file_get_contents($config)) : '';
    if (!$report && preg_match('/<(?:junit\s+outputFile|log\s+type="junit"\s+target)="([^"]+)"/', $settings, $match)) {
        $report = $match[1][0] === '/' ? $match[1] : dirname($config) . "/$match[1]";
    }
    if (!$report) {
        $report = "$stem.partial";
        array_splice($_SERVER['argv'], 1, 0, ['--log-junit', $report]);
    } elseif ($report[0] !== '/') {
        $report = getcwd() . "/$report";
    }

    // The marker stays if PHPUnit does not get to write its report.
    $marker = "$folder/unfinished.phpunit." . getmypid();
    touch($marker);
    $process = getmypid();
    register_shutdown_function(function () use ($report, $stem, $marker, $process) {
        clearstatcache();
        if (getmypid() === $process && is_file($report) && filesize($report) && filemtime($report) >= @filemtime($marker)) {
            @copy($report, "$stem.xml");
            @unlink($marker);
        }
    });
});
