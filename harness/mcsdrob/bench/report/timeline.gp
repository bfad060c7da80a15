# Needs $stock, a table for each of backends, attacks and duration, from plots.py.
set terminal svg size 900,520 dynamic noenhanced background "white" font "sans-serif,14"
set multiplot layout 2,1 margins 0.1,0.97,0.16,0.8 spacing 0.06 \
    title "An application's cache under a repeated CVE-2011-4971 attack"
set xrange [0:real(duration)]

do for [at in attacks] {
    set arrow from first real(at), graph 0 to first real(at), graph 1 nohead back \
        linecolor rgb "#bbbbbb"
    set label "attack" at first real(at), graph 1.07 center font ",12" textcolor rgb "#555555"
}

curves(column) = sprintf("plot $stock skip 1 using 2:%d with lines linewidth 2.5 \
    linecolor rgb stock_colour title 'Stock, restarted at once', \
    for [i = 1:words(backends)] '$'.word(backends, i) skip 1 using 2:%d with lines linewidth 2.5 \
    dashtype i linecolor rgb word(backend_colours, i) title 'With SDRoB ('.word(backends, i).')'", \
    column, column)

set key at screen 0.53, screen 0.92 center top vertical maxrows 1 reverse Left samplen 2 width -3
set ylabel "Hit rate, %"
set yrange [0:104]
set ytics 25
set format x ""
eval curves(3)

unset key
unset label
set ylabel "Thousand requests/s"
set yrange [0:*]
set ytics autofreq
set format x "%g"
set xlabel "Seconds (each miss waits 1 ms for a simulated database)"
eval curves(4)
unset multiplot
