R = dict(seed=0.12, turn=0.22, bend=0.65, patience=4.0, reward=2.0, keep=4.0, Lp=0.35, an=2, Lc=12., spur=4.5, spurlen=16, comp=25.0, merge=9.0, rim=3, lead=6,
 even=0.5, d0=0.07, z=0.1, c0=0.55, beta=1.0, floor=-0.15, bar=1.0, gap=12., exit=2.,
 pale=0.3, top=0.2, up=1.25, fade=1.7, shade=0.6, other=0.1, veh=0.35, cover=0.3, ws=0.5, wc=0.3, fork=0.45, Lv=0.4, Ln=4, av=0.2, asup=0.0, astr=0.7, aspect=3., rows=1, cliff=250.)
