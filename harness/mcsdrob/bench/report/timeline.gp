# Needs $stock, tables for backends and recovering, attacks and duration, from plots.py.
set terminal svg size 900,560 dynamic noenhanced background "white" font "sans-serif,14"
set multiplot layout 2,1 margins 0.1,0.97,0.15,0.77 spacing 0.06 \
    title "An application's cache under a repeated attack: CVE-2011-4971, or SIGSEGV for a recovery"
set xrange [0:real(duration)]

do for [at in attacks] {
    set arrow from first real(at), graph 0 to first real(at), graph 1 nohead back \
        linecolor rgb "#bbbbbb"
    set label "attack" at first real(at), graph 1.07 center font ",12" textcolor rgb "#555555"
}

line(name, column, style, title) = \
    sprintf("$%s skip 1 using 2:%d with lines %s title '%s', ", name, column, style, title)
colour(rgb) = " linecolor rgb '".rgb."'"
array curves[4]
do for [column = 3:4] {
    plots = line("stock", column, "linewidth 2.5".colour(stock_colour), "Stock, restarted at once")
    do for [i = 1:words(backends)] {
        style = sprintf("linewidth 2.5 dashtype %d", i).colour(word(backend_colours, i))
        plots = plots.line(word(backends, i), column, style, "With SDRoB (".word(backends, i).")")
    }
    do for [i = 1:words(recovering)] {
        name = word(recovering, i)
        style = sprintf("linewidth 1.2 dashtype %d", i).colour(recovery_colour)
        plots = plots.line(name."_recovery", column, style, "Recovery (".name.")")
    }
    curves[column] = "plot ".plots
}

set key at screen 0.53, screen 0.92 center top horizontal maxcols 3 reverse Left samplen 2 width -3
set ylabel "Hit rate, %"
set yrange [0:104]
set ytics 25
set format x ""
eval curves[3]

unset key
unset label
set ylabel "Thousand requests/s"
set yrange [0:*]
set ytics autofreq
set format x "%g"
set xlabel "Seconds (each miss waits 1 ms for a simulated database)"
eval curves[4]
unset multiplot
