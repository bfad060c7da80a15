# Shared by the plots. The colours stay distinct for colour-blind readers.
set encoding utf8
set datafile separator comma
set border 3 linecolor rgb "#555555"
set tics nomirror out scale 0.5
set grid ytics linetype 1 linecolor rgb "#e4e4e4"
stock_colour = "#d55e00"
tlsf_colour = "#999999"
recovery_colour = "#000000"
backend_colours = "#0072b2 #009e73"
