# The baseline of structured prototypes: learned class weights and an additive angular margin.
extends: prototypes-1
targets: arcface
margin: 0.2
scale: 30
