# Needs $our_load, $our_run, $paper_load, $paper_run, servers and note, from plots.py.
set terminal svg size 900,640 dynamic noenhanced background "white" font "sans-serif,13"
set multiplot layout 2,2 title "YCSB throughput: 1 KiB records, 95% reads, Zipfian keys (bars: mean, whiskers: σ)"
set style data histograms
set style histogram errorbars gap 1 linewidth 1
set style fill solid border rgb "#333333"
set key top left horizontal reverse Left samplen 1 width -1 font ",11"
set xlabel "Worker threads"
set ylabel "Thousand operations/s"
set yrange [0:*]
colours = stock_colour." ".tlsf_colour." ".backend_colours

do for [source in "our paper"] {
    do for [phase in "load run"] {
        table = "$".source."_".phase
        count = source eq "our" ? int(servers) : 3
        set title source eq "our" ? "Here, ".phase." phase\n(".note.")" : "The paper, ".phase." phase\n(a core for each worker)"
        set autoscale x
        set yrange [0:*]
        stats table using ($2 + $3) skip 1 nooutput
        set xrange [-0.6:STATS_records - 0.4]
        set yrange [0:STATS_max * 1.35]
        plot for [i = 1:count] table using 2 * i:2 * i + 1:xtic(1) \
            title columnheader(2 * i) linecolor rgb word(colours, i)
    }
}
unset multiplot
