# Calls, hashes, sorting and patterns.
sub fibonacci { my $n = shift; $n < 2 ? $n : fibonacci($n - 1) + fibonacci($n - 2) }

my %counts;
for my $number (1 .. 600_000) {
    my $key = 'key' . $number * 79 % 5003;
    $key =~ s/(\d)\1/<$1>/;
    $counts{$key}++;
}
print fibonacci(28), ' ', (sort { $counts{$a} <=> $counts{$b} or $a cmp $b } keys %counts)[-1], "\n";
